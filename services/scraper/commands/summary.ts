import { columns, countTable, figure, list } from '../../command/text.js';
import type { Page } from '../net/colours.js';
import { DISALLOWED, EXCLUDED } from '../net/tokens.js';
import { HostCounts } from './host-counts.js';
import { isUnarchived } from './warc-writer.js';

const MAX_ROWS = 10;
const MAX_REASONS = 1000;

export function hasFailed({ error }: Page): boolean {
  return error !== null && error !== DISALLOWED && error !== EXCLUDED;
}

/** Counts the pages as they are written. */
export class Tally {
  pages = 0;
  failed = 0;
  unarchived = 0;
  readonly statuses: Record<string, number> = {};
  readonly hosts = new HostCounts(MAX_ROWS);
  private readonly partitions = new Map<string, number>();
  private readonly reasons = new Map<string, number>();

  add(page: Page, partition: string): void {
    const { domain, status, attempts, error, note } = page;
    if (page.sitemap) {
      if (error !== null) this.addReason(`A sitemap: ${error}`);
      return;
    }
    const label = String(status ?? (attempts > 0 ? 'no answer' : 'not asked for'));
    this.pages++;
    if (hasFailed(page)) this.failed++;
    if (isUnarchived(page)) this.unarchived++;
    this.hosts.add(domain, hasFailed(page));
    this.statuses[label] = (this.statuses[label] ?? 0) + 1;
    this.partitions.set(partition, (this.partitions.get(partition) ?? 0) + 1);
    const reason = error ?? note;
    if (reason !== null) this.addReason(reason);
  }

  describe(): string[] {
    const { size, leading } = this.hosts;
    const rows = leading.map(({ name, pages, failed }) => [`  ${name}`, figure(pages), figure(failed)]);
    const reasons = [...this.reasons].sort(([, a], [, b]) => b - a).slice(0, MAX_ROWS);
    return [
      countTable('By status', this.statuses),
      columns([size > MAX_ROWS ? `By host, ${MAX_ROWS} of ${figure(size)}` : 'By host'], ['URLs', 'Failed'], rows),
      this.partitions.size > 1 ? countTable('By partition', Object.fromEntries(this.partitions)) : '',
      list(
        'Reasons',
        reasons.map(([reason, count]) => `${figure(count)} × ${reason.slice(0, 200)}`),
      ),
    ].filter(Boolean);
  }

  private addReason(reason: string): void {
    const { reasons } = this;
    if (reasons.has(reason) || reasons.size < MAX_REASONS) reasons.set(reason, (reasons.get(reason) ?? 0) + 1);
  }
}
