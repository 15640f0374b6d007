// A document serves one person. When they go, it is loaded anew, which drops all that any part of it has kept.
import { useEffect } from "react";
import { mutate } from "swr";
import { request, SESSION, useSession } from "./api.js";

const otherTabs = new BroadcastChannel("writewatch-session");
let owner: string | undefined;
let leaving = false;

/** The screen is cleared first, as the new document may be slow to come. */
function startAfresh(path?: string): void {
  if (leaving) return;
  leaving = true;
  document.body.replaceChildren();
  sessionStorage.clear();
  if (path) history.replaceState(null, "", path);
  location.reload();
}

otherTabs.addEventListener("message", () => void mutate(SESSION));
addEventListener("pageshow", ({ persisted }) => persisted && startAfresh());

/** The session, for as long as it is that of whoever first signed in to this document. */
export function useOwnSession(): ReturnType<typeof useSession> {
  const session = useSession();
  const person = session.data && JSON.stringify(session.data.principal);
  if (session.data?.principal) owner ??= person;
  const hasLeft = owner !== undefined && person !== undefined && person !== owner;
  useEffect(() => {
    if (person !== undefined) otherTabs.postMessage("look again");
    if (hasLeft) startAfresh();
  }, [person, hasLeft]);
  return hasLeft ? { ...session, data: undefined } : session;
}

export async function signOut(): Promise<void> {
  await request("DELETE", SESSION);
  otherTabs.postMessage("look again");
  startAfresh("/");
}
