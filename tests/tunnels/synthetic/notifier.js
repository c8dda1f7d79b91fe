#!/usr/bin/env node
// A synthetic notify-send or osascript, which writes what it would show beside the link to it.

import { appendFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { argv } from 'node:process';

appendFileSync(join(dirname(argv[1]), 'shown'), `${argv.slice(2).join(' ')}\n`);
