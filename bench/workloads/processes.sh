#!/bin/sh
# Many short processes, as in a build. The argument is the number of rounds.
for round in $(seq "$1"); do
    seq "$round" 20000 | sed 's/1/one/g' | grep -v 77 | sort -r | gzip | cksum
done
