// Sweeps for a benchmark that could not, as after SIGKILL. Its input closes when the benchmark has ended.
import { sweep } from "./sweep.js";

process.stdin.resume().on("close", () => sweep(process.argv[2] as string));
