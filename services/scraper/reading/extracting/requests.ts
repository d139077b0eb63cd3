/** The further pages that an extractor asks for. */

/** With these and a page's own links, one firing stays within the limit on its size. */
const MAX_REQUESTS = 10_000;
const MAX_CARRIED_BYTES = 16 * 2 ** 10;
const MAX_TOTAL_BYTES = 2 * 2 ** 20;

/** `url` is normalised, and `carried` is JSON. */
export interface FurtherRequest {
  readonly url: string;
  readonly carried?: string;
}

export class Requests {
  private readonly byUrl = new Map<string, FurtherRequest>();
  private bytes = 0;

  /** A URL is fetched once, so the first request for it counts. */
  add(url: string, data: unknown): void {
    if (this.byUrl.has(url)) return;
    const carried: string | undefined = JSON.stringify(data);
    const size = Buffer.byteLength(carried ?? '');
    if (size > MAX_CARRIED_BYTES)
      throw new Error(`the data given to follow() is larger than ${MAX_CARRIED_BYTES} bytes; send less`);
    this.bytes += url.length + size;
    if (this.byUrl.size === MAX_REQUESTS || this.bytes > MAX_TOTAL_BYTES)
      throw new Error(`follow() takes ${MAX_REQUESTS} URLs a page, and ${MAX_TOTAL_BYTES} bytes in all; ask for less`);
    this.byUrl.set(url, carried === undefined ? { url } : { url, carried });
  }

  list(): FurtherRequest[] {
    return [...this.byUrl.values()];
  }
}
