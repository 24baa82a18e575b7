/** Typed listeners. `Events` maps each event's name to the value that its listeners get. */
export class Emitter<Events> {
  #listeners: { [Name in keyof Events]?: Set<(value: Events[Name]) => void> } = {};

  /** Returns a function that stops listening. */
  on<Name extends keyof Events>(name: Name, listener: (value: Events[Name]) => void): () => void {
    const listeners = this.#listeners[name] ?? new Set();
    this.#listeners[name] = listeners.add(listener);
    return () => void listeners.delete(listener);
  }

  protected emit<Name extends keyof Events>(name: Name, value: Events[Name]): void {
    for (const listener of [...(this.#listeners[name] ?? [])]) {
      try {
        listener(value);
      } catch (error) {
        // One listener's fault is reported, and stops neither the others nor the stream.
        queueMicrotask(() => {
          throw error;
        });
      }
    }
  }
}
