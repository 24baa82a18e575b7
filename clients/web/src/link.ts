import { decode, encode } from "@msgpack/msgpack";
import { Disconnected, type Fields, type Message, Refused } from "./messages.js";

const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 2000;
/** The gateway repeats its state every two seconds, so this many seconds of silence mean a dead link. */
const SILENT_SECONDS = 10;
const NO_TOKEN_CODE = 4401;

export interface LinkOwner {
  /** It is asked again for each attempt. */
  url(): string;
  received(message: Message): void;
  /** `tokenProblem` is the gateway's reason, if it closed for want of a token. */
  lost(tokenProblem?: string): void;
}

/** A WebSocket that reconnects until it is closed, and matches replies to requests. */
export class Link {
  /** Whether the gateway has let us in. */
  open = false;
  readonly #owner: LinkOwner;
  readonly #protocols = ["cospeech"];
  readonly #waiting = new Map<unknown, { resolve(reply: Fields): void; reject(e: Error): void }>();
  readonly #watchdog: ReturnType<typeof setInterval>;
  #socket?: WebSocket;
  #retry?: ReturnType<typeof setTimeout>;
  #retryMs = FIRST_RETRY_MS;
  #silentSeconds = 0;
  #nextId = 0;

  constructor(owner: LinkOwner, token: string) {
    this.#owner = owner;
    if (token) {
      // A subprotocol is the only header that a browser lets us set. An address would be logged.
      const bytes = [...new TextEncoder().encode(token)];
      this.#protocols.push(`token.${bytes.map((b) => b.toString(16).padStart(2, "0")).join("")}`);
    }
    this.#connect();
    // It counts ticks and not the clock's seconds, so a page that was frozen is not misled.
    this.#watchdog = setInterval(() => {
      if (this.#socket && ++this.#silentSeconds > SILENT_SECONDS) this.#lost();
    }, 1000);
  }

  /** Call it only while `open`. */
  request(fields: Fields): Promise<Fields> {
    return new Promise((resolve, reject) => {
      const id = this.#nextId++;
      this.#socket?.send(encode({ ...fields, id }, { ignoreUndefined: true }));
      this.#waiting.set(id, { resolve, reject });
    });
  }

  close(): void {
    clearInterval(this.#watchdog);
    clearTimeout(this.#retry);
    this.#drop();
  }

  #connect(): void {
    const socket = new WebSocket(this.#owner.url(), this.#protocols);
    socket.binaryType = "arraybuffer";
    socket.onmessage = ({ data }) => this.#receive(data);
    socket.onerror = () => {}; // A close follows every error.
    socket.onclose = ({ code, reason }) => this.#lost(code === NO_TOKEN_CODE ? reason : undefined);
    this.#socket = socket;
    this.#silentSeconds = 0;
  }

  #receive(data: ArrayBuffer): void {
    const message = decode(data) as Fields;
    this.open = true;
    this.#silentSeconds = 0;
    this.#retryMs = FIRST_RETRY_MS;
    if (typeof message.topic === "string") {
      this.#owner.received(message as Message);
      return;
    }
    const { id, ok, ...reply } = message;
    const waiting = this.#waiting.get(id);
    this.#waiting.delete(id);
    if (ok) waiting?.resolve(reply);
    else waiting?.reject(new Refused(String(reply.error)));
  }

  #lost(tokenProblem?: string): void {
    this.#drop();
    // The spread keeps a crowd of pages from all coming back at once.
    this.#retry = setTimeout(() => this.#connect(), this.#retryMs * (0.5 + Math.random() / 2));
    this.#retryMs = Math.min(2 * this.#retryMs, LONGEST_RETRY_MS);
    this.#owner.lost(tokenProblem);
  }

  #drop(): void {
    if (this.#socket) {
      this.#socket.onmessage = this.#socket.onclose = null;
      this.#socket.close();
    }
    this.#socket = undefined;
    this.open = false;
    for (const { reject } of this.#waiting.values()) {
      reject(new Disconnected("The connection closed before the reply came."));
    }
    this.#waiting.clear();
  }
}
