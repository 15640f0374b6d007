// Attempts in ThinkingBox's OpenEnv environment, which has the benchmark's own simulated user and judge.
import { setTimeout as sleep } from "node:timers/promises";
import { backoffMs } from "../../lib/backoff.js";
import { AtCapacity, checkReady, withConnection } from "../openenv/connection.js";
import { Episode } from "../openenv/episode.js";
import type { SandboxAddress } from "../sandbox/proxy.js";
import { EndOfAttempt } from "./attempt.js";
import type { Venue, Visit } from "./venue.js";

const TURN_LIMITS = ["user_limit", "agent_limit"];

export function openEnvVenue(server: SandboxAddress): Venue {
  return {
    checkReady: (signal) => checkReady(server, signal),
    async play(visit) {
      const { signal } = visit.means;
      visit.attempt.effectsHidden = true;
      for (let tries = 0; ; tries++) {
        try {
          return await withConnection(server, signal, (ask) => playEpisode(new Episode(ask), visit));
        } catch (error) {
          if (!(error instanceof AtCapacity)) throw error;
          await sleep(backoffMs(tries, { firstMs: 100, maxMs: 10_000, jitter: 1 / 2 }), undefined, { signal });
        }
      }
    },
  };
}

async function playEpisode(episode: Episode, { attempt, converse }: Visit): Promise<boolean> {
  attempt.calls = episode.calls;
  await converse({
    ...(await episode.reset(attempt.task)),
    async call(tool, args) {
      const result = await episode.call(tool, args);
      if (!result) throw new EndOfAttempt("done", "the episode is over");
      return result;
    },
    async answer(conversation, done) {
      const message = await episode.say(conversation.at(-1)?.content ?? "");
      return done ? undefined : message;
    },
  });
  const { reward, reason } = await episode.finish();
  if (TURN_LIMITS.includes(reason)) attempt.ending = "turn-limit";
  attempt.reward = reward;
  return reward === 1;
}
