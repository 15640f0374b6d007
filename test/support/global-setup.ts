import { startPostgres } from "./postgres-server.js";

/** Starts the Postgres that all suites share. Each suite makes its own databases in it. */
export default async function setup(project) {
  try {
    const server = await startPostgres();
    project.provide("postgres", { url: server.url });
    return () => server.remove();
  } catch (error) {
    project.provide("postgres", { error: `Postgres could not be started: ${error.message}` });
  }
}
