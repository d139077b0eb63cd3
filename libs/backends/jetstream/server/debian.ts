/** Unpacks nats-server from the machine's own Debian mirror. apt checks the signatures; its set-up is not changed. */
import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdir, readdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';

const KEYRING = '/usr/share/keyrings/debian-archive-keyring.gpg';
/** Releases whose nats-server is new enough, the newer first. It runs on Debian 12 and later. */
const SUITES = ['forky', 'trixie'];

const run = promisify(execFile);

export async function hasApt(): Promise<boolean> {
  return existsSync(KEYRING) && (await mirror().catch(() => undefined)) !== undefined;
}

export async function fetchFromDebian(folder: string, signal: AbortSignal): Promise<string> {
  const options = { cwd: folder, signal };
  for (const part of ['lists/partial', 'cache/archives/partial', 'none']) {
    await mkdir(join(folder, part), { recursive: true });
  }
  const settings = [
    `Dir::Etc::sourcelist=${join(folder, 'sources.list')}`,
    `Dir::Etc::sourceparts=${join(folder, 'none')}`,
    `Dir::State::lists=${join(folder, 'lists')}`,
    `Dir::Cache=${join(folder, 'cache')}`,
    'Acquire::Languages=none',
  ].flatMap((setting) => ['-o', setting]);
  let failure: unknown;
  for (const suite of SUITES) {
    try {
      const source = `deb [signed-by=${KEYRING} target=Packages] ${await mirror()} ${suite} main\n`;
      await writeFile(join(folder, 'sources.list'), source);
      await run('apt-get', [...settings, 'update'], options);
      await run('apt-get', [...settings, 'download', `nats-server/${suite}`], options);
      const file = (await readdir(folder)).find((name) => name.endsWith('.deb')) ?? '';
      await run('dpkg', ['-x', file, 'unpacked'], options);
      const programs = ['usr/sbin', 'usr/bin'].map((bin) => join(folder, 'unpacked', bin, 'nats-server'));
      return programs.find(existsSync) ?? (programs[0] as string);
    } catch (error) {
      failure = error;
    }
  }
  throw failure;
}

/** The address of the main archive, as apt is configured to use it. It needs no earlier `apt-get update`. */
async function mirror(): Promise<string | undefined> {
  const format = ['--format', '$(REPO_URI) $(RELEASE) $(COMPONENT)'];
  const { stdout } = await run('apt-get', ['indextargets', '--no-release-info', ...format]);
  const sources = stdout.split('\n').map((line) => line.split(' '));
  const codename = /^(bullseye|bookworm|trixie|forky|duke|sid|stable|oldstable|testing|unstable)$/;
  const main = sources.filter(([, release = '', component]) => codename.test(release) && component === 'main');
  return (main.find(([uri = '']) => /\/debian\/?$/.test(uri)) ?? main[0])?.[0];
}
