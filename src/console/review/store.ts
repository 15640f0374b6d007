import { useSyncExternalStore } from "react";

/** State that outlasts a change of page. */
export class Store<State> {
  private readonly listeners = new Set<() => void>();

  constructor(public state: State) {}

  set(changes: Partial<State>): void {
    this.state = { ...this.state, ...changes };
    for (const listener of this.listeners) listener();
  }

  readonly subscribe = (listener: () => void): (() => void) => {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  };
}

const never = (): (() => void) => () => {};

export function useStore<State>(store: Store<State>): State;
export function useStore<State>(store: Store<State> | undefined): State | undefined;
export function useStore<State>(store: Store<State> | undefined): State | undefined {
  return useSyncExternalStore(store?.subscribe ?? never, () => store?.state);
}
