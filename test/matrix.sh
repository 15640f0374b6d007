#!/usr/bin/env bash
# `npm run test:matrix`: what depends on Postgres, on its oldest and newest version, and the real Collector.
# Name parts to run fewer: npm run test:matrix -- 18 collector
cd "$(dirname "$0")/.."
# So that a suite whose needs cannot be had fails, and is not left out.
export CI=true

failed=()
for part in ${*:-14 18 collector}; do
  case $part in
    collector) WRITEWATCH_TEST_COLLECTOR=${WRITEWATCH_TEST_COLLECTOR:-build} npx vitest run test/kafka -t "the Collector" ;;
    *[!0-9]*) echo "expected a major version of Postgres or \"collector\", and got: $part" >&2 && false ;;
    *) WRITEWATCH_TEST_POSTGRES=$part npx vitest run src/capture src/store src/sdk/pg test/gate/ test/recipes/drivers test/released/store ;;
  esac || failed+=("$part")
done
[ ${#failed[@]} -eq 0 ] || { echo "Failed: ${failed[*]}" >&2; exit 1; }
