import type { IncomingMessage } from "node:http";
import { createGunzip } from "node:zlib";
import { HttpError } from "../lib/errors.js";
import type { IntakeSettings } from "./settings.js";

/** Lends a request's body, after gunzip, for as long as `use` runs. One that has been read already is only counted. */
export type BodyLender = <T>(request: IncomingMessage | Buffer, use: (body: Buffer) => Promise<T>) => Promise<T>;

/** Bytes are counted as they come, since exporters send no length and gzip hides it. */
export function createBodyLender({ maxBodyBytes, maxBytesInFlight }: IntakeSettings): BodyLender {
  let bytesInFlight = 0;
  return async (request, use) => {
    let size = 0;
    const admit = (bytes: number): HttpError | undefined => {
      size += bytes;
      bytesInFlight += bytes;
      if (size > maxBodyBytes) return new HttpError(413, `the body is over ${maxBodyBytes} bytes, after gunzip`);
      // A request that is alone always gets in, or a large one could never be sent.
      if (bytesInFlight <= maxBytesInFlight || bytesInFlight === size) return undefined;
      return new HttpError(503, "spans are coming in faster than they can be stored: try again");
    };
    try {
      if (!Buffer.isBuffer(request)) return await use(await readBody(request, admit));
      const refusal = admit(request.length);
      if (refusal) throw refusal;
      return await use(request);
    } finally {
      bytesInFlight -= size;
    }
  };
}

function readBody(request: IncomingMessage, admit: (bytes: number) => HttpError | undefined): Promise<Buffer> {
  const coding = request.headers["content-encoding"]?.toLowerCase() || "identity";
  if (coding !== "identity" && coding !== "gzip") {
    throw new HttpError(415, `Content-Encoding must be gzip or absent, not ${JSON.stringify(coding)}`);
  }
  return new Promise((resolve, reject) => {
    const gunzip = coding === "gzip" ? request.pipe(createGunzip({ chunkSize: 65_536 })) : undefined;
    const source = gunzip ?? request;
    const chunks: Buffer[] = [];
    const refuse = (error: HttpError): void => {
      source.off("data", take);
      chunks.length = 0;
      // The rest is thrown away as it comes: closing the connection would make the sender retry, not read the answer.
      request.unpipe().resume();
      gunzip?.destroy();
      reject(error);
    };
    const take = (chunk: Buffer): void => {
      const refusal = admit(chunk.length);
      if (refusal) refuse(refusal);
      else chunks.push(chunk);
    };
    source.on("data", take).once("end", () => resolve(Buffer.concat(chunks.splice(0))));
    gunzip?.on("error", (error) => refuse(new HttpError(400, `the body is not gzip: ${error.message}`)));
    request.on("error", () => refuse(new HttpError(400, "the sender broke off")));
    if (request.destroyed) refuse(new HttpError(400, "the sender broke off"));
  });
}
