import { printable } from "../engine/judge/wording.js";
import { InputError } from "../lib/errors.js";
import { readJsonLines } from "../lib/files.js";
import { RecordedRun } from "../packs/format.js";

/** Visits each run in some files. Bad input is reported and passed over; the result says whether there was none. */
export async function visitRuns(files: string[], visit: (run: RecordedRun) => void): Promise<boolean> {
  let clean = true;
  const complain = (error: unknown, where = ""): void => {
    if (!(error instanceof InputError)) throw error;
    console.error(`writewatch: ${printable(where + error.message)}`);
    clean = false;
  };
  for (const file of files) {
    try {
      let empty = true;
      for await (const line of readJsonLines(file, RecordedRun)) {
        empty = false;
        try {
          if ("error" in line) complain(line.error);
          else visit(line.value);
        } catch (error) {
          complain(error, `${line.where}: `);
        }
      }
      // An export that failed must not look like runs that passed.
      if (empty) throw new InputError(`${file} holds no runs`);
    } catch (error) {
      complain(error);
    }
  }
  return clean;
}
