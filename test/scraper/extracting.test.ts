import { expect, test } from 'vitest';
import { Extractor } from '../../services/scraper/reading/extractor.js';
import { Settings } from '../../services/scraper/settings.js';
import { crawl } from '../support/applications/crawl.js';
import { loggedSite } from '../support/applications/web.js';
import { scratchFile } from '../support/scratch.js';

async function extract(html, settings, carried?) {
  const extractor = new Extractor(Settings.parse(settings));
  await extractor.load();
  const answer = { status: 200, contentType: 'text/html', location: null, headers: [], body: Buffer.from(html) };
  const { data, ...rest } = await extractor.extract('http://a.test/x/', answer, carried);
  return { data: data && JSON.parse(data), ...rest };
}

test.each([
  ['p', '<p>12 Mill Lane<br>Leeds</p>', '12 Mill Lane Leeds'],
  ['table', '<table><tr><td>Size</td><td>4<b>2</b></td></table>', 'Size 42'],
  ['div', '<div>a<ul><li>b<li>c</ul>d</div>', 'a b c d'],
  ['div', '<div>9.50 <script>track(1)</script><style>p{}</style><template>x</template>EUR</div>', '9.50 EUR'],
  ['script', '<script>track(1)</script>', 'track(1)'],
  ['a@href', '<a></a><a href="b">', 'b'],
  ['a@href::url', '<base href="/y/"><a href="b#c">', 'http://a.test/y/b#c'],
  ['pre', '<pre>a\n  b</pre>', 'a b'],
  ['pre::pre', '<pre>\n a\n  <b>b</b><br><br>c</pre>', ' a\n  b\n\nc'],
  ['code::pre', '<pre><code>a\n  b</code></pre>', 'a\n  b'],
  ['div::pre', '<div>Run\n it:<pre>a\n  b</pre>Done</div>', 'Run it:\na\n  b\nDone'],
  ['div::markdown', '<div><a href=b>é</a><pre>a <\n  b</pre></div>', '[é](http://a.test/x/b)\n\n```\na <\n  b\n```'],
  ['p::markdown', '<p>List&lt;b&gt; &amp;amp; a &lt; b &amp; c</p>', 'List\\<b> \\&amp; a < b & c'],
  ['::markdown', '', ''],
])('%s of %j', async (selector, html, value) => {
  expect(await extract(html, { fields: [`value=${selector}`] })).toEqual({ data: { value } });
});

test("a page's main text is Markdown, without its menu", async () => {
  const words = 'A lamp gives light, and this one gives more than most. '.repeat(12);
  const html = `<title>Lamps</title><nav><a href="/">Menu</a></nav><article><p>${words}</p><h2>Sizes</h2>
    <table><tr><th>Size<th>Price<tr><td>42<td>9</table><pre><code class="language-sh">buy  it</code></pre></article>`;
  const { text } = (await extract(html, { fields: ['text=::markdown'] })).data;
  expect(text).toMatch(/^# Lamps\n\nA lamp gives.*## Sizes.*\| 42 +\| 9 +\|.*```sh\nbuy {2}it\n```$/s);
  expect(text).not.toContain('Menu');
});

test('a page with too many elements for Markdown fails with the reason', async () => {
  const { problem } = await extract('<br>'.repeat(100_001), { fields: ['text=::markdown'] });
  expect(problem).toMatch(/at most 100000 elements/);
});

test('each item has its own fields', async () => {
  const web = await loggedSite(() => ({
    '/': '<h2>Shop</h2><li id=1><h2>Lamp</h2><img src=a.png></li><li id=2><i>new</i><i>red</i></li>',
  }));
  const fields = ['id=@id', 'name=h2', 'image=img@src::url', 'tags[]=i'].flatMap((field) => ['--field', field]);
  const [{ data }] = await crawl(web.origin, '--item', 'li', ...fields);
  expect(data).toEqual({
    items: [
      { id: '1', name: 'Lamp', image: `${web.origin}/a.png`, tags: [] },
      { id: '2', name: null, image: null, tags: ['new', 'red'] },
    ],
  });
});

test('an extractor asks for pages, and gets the data that was sent along', async () => {
  const extractor = scratchFile(
    'list.mjs',
    `export default (page) => {
       for (const item of page.items('a')) page.follow(item.select('@href'), item.select('::text').repeat(page.data));
       return { got: page.data };
     };`,
  );
  const html = '<a href="b;jsessionid=1#c">B</a><a href="b">again</a><a href="mailto:a@a.test">mail</a><a>none</a>';
  expect(await extract(html, { extractor }, '2')).toEqual({
    data: { got: 2 },
    requests: [{ url: 'http://a.test/x/b', carried: '"BB"' }],
  });
  expect((await extract(html, { extractor }, '20000')).problem).toMatch(/larger than 16384 bytes/);
  const many = Array.from({ length: 10_001 }, (_, i) => `<a href="${i}"></a>`).join('');
  expect((await extract(many, { extractor }, '1')).problem).toMatch(/10000 URLs a page/);
});

test.each([
  [{ item: 'li' }, /Give at least one --field/],
  [{ item: 'li[', fields: ['a=b'] }, /--item 'li\[' is wrong/],
  [{ fields: ['a=b::html'] }, /::html is unknown; use one of ::text/],
  [{ fields: ['a=//h1'] }, /XPath; write it as CSS/],
  [{ fields: ['a=a::attr(href)'] }, /as in a@href/],
  [{ fields: ['a=b@c::pre'] }, /leave out @c/],
])('%j is refused', (settings, message) => {
  expect(() => new Extractor(Settings.parse(settings))).toThrow(message);
});
