import type { Progress } from "../../resources/progress.ts";
import { printable } from "./output.ts";

const plainDetailEveryMs = 5000;
const noticeableMs = 1000;

async function createSpinner(text: string) {
  const { default: ora } = await import("ora");
  // stdin is the user's command's, and a hidden cursor would stay hidden if this process were killed.
  return ora({ text, discardStdin: false, hideCursor: false });
}

function say(line: string): void {
  process.stderr.write(`${printable(line)}\n`);
}

function secondsSince(startMs: number): string {
  return `${Math.round((performance.now() - startMs) / 1000)} s`;
}

const onTerminal: Progress = {
  say,
  async step(title, work) {
    const startMs = performance.now();
    const spinner = (await createSpinner(title)).start();
    try {
      const result = await work((line) => {
        spinner.text = printable(`${title}: ${line}`).slice(0, Math.max(process.stderr.columns - 3, title.length));
      });
      spinner.succeed(`${title} (${secondsSince(startMs)})`);
      return result;
    } catch (error) {
      spinner.fail(title);
      throw error;
    }
  },
};

const inPlainLines: Progress = {
  say,
  async step(title, work) {
    const startMs = performance.now();
    let saidAtMs = startMs;
    say(`${title}...`);
    const result = await work((line) => {
      if (performance.now() - saidAtMs < plainDetailEveryMs) return;
      saidAtMs = performance.now();
      say(`  ${line}`);
    });
    say(`${title}: done in ${secondsSince(startMs)}`);
    return result;
  },
};

export function stderrProgress(): Progress {
  return process.stderr.isTTY ? onTerminal : inPlainLines;
}

/** Shows a spinner if `pending` is slow, and leaves no trace. Off a terminal, stderr is left to the user's command. */
export async function whileWaiting<T>(title: string, pending: Promise<T>): Promise<T> {
  if (!process.stderr.isTTY) return pending;
  let spinning: Promise<{ stop(): unknown }> | undefined;
  const timer = setTimeout(() => {
    spinning = createSpinner(title).then((spinner) => spinner.start());
  }, noticeableMs);
  try {
    return await pending;
  } finally {
    clearTimeout(timer);
    (await spinning)?.stop();
  }
}
