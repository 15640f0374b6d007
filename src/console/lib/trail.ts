/** The list of runs that was last shown, so that a run's page can step through it and return to it. */
export const trail: { path: string; ids: string[] } = { path: "/runs", ids: [] };
