// What scripts/package makes, served on loopback as a release's downloads and as an npm registry.

import { createHash } from 'node:crypto';
import fs from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import path from 'node:path';

import { CHECKOUT, listen, run } from './rig.js';

/**
 * The registry's description of a package with one version.
 * @param {string} tarball
 * @param {string} url
 */
async function packument(tarball, url) {
  const manifest = JSON.parse((await run('tar', ['-xzOf', tarball, 'package/package.json'])).stdout);
  const integrity = `sha512-${createHash('sha512').update(fs.readFileSync(tarball)).digest('base64')}`;
  const dist = { tarball: `${url}/${path.basename(tarball)}`, integrity };
  return { name: manifest.name, 'dist-tags': { latest: manifest.version }, versions: { [manifest.version]: { ...manifest, dist } } };
}

export async function startRelease() {
  const folder = fs.mkdtempSync(path.join(tmpdir(), 'handoff-release-'));
  await run(path.join(CHECKOUT, 'scripts/package'), [folder], { env: { ...process.env, GZIP_LEVEL: '1' } });

  const server = createServer(({ url: route = '' }, response) => {
    const name = path.basename(route);
    const described = packuments.find((candidate) => candidate.name === name);
    if (described) response.setHeader('content-type', 'application/json').end(JSON.stringify(described));
    else if (route.startsWith('/altered/')) response.end('Not the archive.');
    else if (files.includes(name) && !route.startsWith('/gone/')) fs.createReadStream(path.join(folder, name)).pipe(response);
    else response.writeHead(404).end();
  });
  const url = `http://127.0.0.1:${await listen(server)}`;
  const files = fs.readdirSync(folder);
  const tarballs = files.filter((name) => name.endsWith('.tgz'));
  const packuments = await Promise.all(tarballs.map((name) => packument(path.join(folder, name), url)));

  return {
    folder,
    /** Under `/altered` every download has other bytes, and under `/gone` there is none. */
    url,
    manifests: packuments.flatMap(({ versions }) => Object.values(versions)),
    close() {
      server.close().closeAllConnections();
      fs.rmSync(folder, { recursive: true });
    },
  };
}
