const PLAIN_EVERY_MS = 1000;
const PLAIN_SLOWEST_MS = 30_000;

/** One line on stderr: rewritten in place on a terminal, and printed ever more rarely elsewhere. */
export class Progress {
  private readonly began = performance.now();
  private nextAt = this.began + PLAIN_EVERY_MS;

  show(text: string, missing: readonly string[]): void {
    const now = performance.now();
    const down = missing.length > 0 ? `; waiting for ${missing.join(', ')}` : '';
    const line = `${Math.round((now - this.began) / 1000)}s: ${text}${down}`;
    if (process.stderr.isTTY) process.stderr.write(`\r\x1b[K${line.slice(0, (process.stderr.columns || 80) - 1)}`);
    else if (now >= this.nextAt) {
      this.nextAt = now + Math.min(PLAIN_SLOWEST_MS, Math.max(PLAIN_EVERY_MS, (now - this.began) / 5));
      process.stderr.write(`${line}\n`);
    }
  }

  clear(): void {
    if (process.stderr.isTTY) process.stderr.write('\r\x1b[K');
  }
}
