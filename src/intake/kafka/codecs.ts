// KafkaJS reads only gzip by itself, and that without a bound. Its table of codecs is shared by the whole process.
import { createRequire } from "node:module";
import { promisify } from "node:util";
import { gunzip, gzip } from "node:zlib";
import { Decompress } from "fzstd";
import kafkajs from "kafkajs";
import snappy from "snappyjs";
import { messageOf } from "../../lib/errors.js";

const MAX_BATCH_BYTES = 64 * 2 ** 20;
const TOO_LARGE = `it holds more than ${MAX_BATCH_BYTES / 2 ** 20} MiB`;

/** On each stand-in for a message whose batch could not be decompressed: why. */
export const UNREADABLE_HEADER = "writewatch-unreadable";

const require = createRequire(import.meta.url);
const encodeRecord: (record: object) => { buffer: Buffer } = require("kafkajs/src/protocol/recordBatch/record/v0");

type Decompressor = (bytes: Buffer) => Buffer | Promise<Buffer>;

export function registerCodecs(): void {
  const { CompressionCodecs: codecs, CompressionTypes: types } = kafkajs;
  codecs[types.GZIP] = () => ({
    compress: ({ buffer }: { buffer: Buffer }) => promisify(gzip)(buffer),
    decompress: orStandIns(readGzip),
  });
  codecs[types.Snappy] = () => ({ decompress: orStandIns(readSnappy) });
  codecs[types.ZSTD] = () => ({ decompress: orStandIns(readZstd) });
  codecs[types.LZ4] = () => {
    // A native module: on a platform that lacks it, the batch must wait and not become dead letters.
    const lz4: typeof import("lz4-napi") = require("lz4-napi");
    return {
      decompress: orStandIns((bytes) => {
        if (lz4Bound(bytes) > MAX_BATCH_BYTES) throw new Error(TOO_LARGE);
        return lz4.decompressFrame(bytes);
      }),
    };
  };
}

/**
 * A codec that throws fails the whole fetch, every time, and so stops every partition on that broker.
 * So a batch that cannot be read gives an empty stand-in for each of its records, which keeps its offset.
 */
function orStandIns(decompress: Decompressor): Decompressor {
  return async (bytes) => {
    try {
      return await decompress(bytes);
    } catch (error) {
      const headers = { [UNREADABLE_HEADER]: `its batch cannot be decompressed: ${messageOf(error)}` };
      // KafkaJS hands over a view of the fetched batch, in which the record count comes just before the records.
      const length = new DataView(bytes.buffer).getInt32(bytes.byteOffset - 4);
      return Buffer.concat(Array.from({ length }, (_, offsetDelta) => encodeRecord({ offsetDelta, headers }).buffer));
    }
  };
}

function readGzip(bytes: Buffer): Promise<Buffer> {
  return promisify(gunzip)(bytes, { maxOutputLength: MAX_BATCH_BYTES }).catch((error) => {
    throw error.code === "ERR_BUFFER_TOO_LARGE" ? new Error(TOO_LARGE) : error;
  });
}

const XERIAL_MAGIC = Buffer.from("\x82SNAPPY\0", "latin1");
const XERIAL_HEADER_BYTES = 16;

/** Java's producer writes blocks in the xerial framing; librdkafka and the Collector write one bare block. */
function readSnappy(bytes: Buffer): Buffer {
  if (!bytes.subarray(0, XERIAL_MAGIC.length).equals(XERIAL_MAGIC)) return snappy.uncompress(bytes, MAX_BATCH_BYTES);
  const output = boundedOutput();
  for (let at = XERIAL_HEADER_BYTES; at < bytes.length; ) {
    const end = at + 4 + bytes.readUInt32BE(at);
    output.add(snappy.uncompress(bytes.subarray(at + 4, end), MAX_BATCH_BYTES));
    at = end;
  }
  return output.whole();
}

function readZstd(bytes: Buffer): Buffer {
  const output = boundedOutput();
  new Decompress(output.add).push(bytes, true);
  return output.whole();
}

const LZ4_MAX_RATIO = 255;

/** The most that an LZ4 frame can hold, by its block headers. The library takes no limit. */
function lz4Bound(frame: Buffer): number {
  const flags = frame.readUInt8(4);
  const maxBlockBytes = 2 ** (8 + 2 * ((frame.readUInt8(5) >> 4) & 7));
  const [contentSizeBytes, checksumBytes] = [flags & 0x08 ? 8 : 0, flags & 0x10 ? 4 : 0];
  let bound = 0;
  for (let at = 7 + contentSizeBytes; frame.readUInt32LE(at) !== 0; ) {
    const size = frame.readUInt32LE(at) & 0x7fff_ffff;
    bound += Math.min(maxBlockBytes, size * LZ4_MAX_RATIO);
    at += 4 + size + checksumBytes;
  }
  return bound;
}

function boundedOutput(): { add(chunk: Uint8Array): void; whole(): Buffer } {
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  return {
    add(chunk) {
      bytes += chunk.length;
      if (bytes > MAX_BATCH_BYTES) throw new Error(TOO_LARGE);
      chunks.push(chunk);
    },
    whole: () => Buffer.concat(chunks),
  };
}
