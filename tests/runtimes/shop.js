// Calls whose paths are known: `// calls NAME` marks the only lines from which NAME is called.
'use strict';
const crypto = require('crypto');

/** @param {number} number */
function mix(number) {
    return number * number % 7;
}

/** @param {number} count */
function addUp(count) {
    let total = 0;
    for (let number = 0; number < count; number++)
        total += mix(number); // calls mix
    return total;
}

/** @param {number} number @returns {number} */
function fibonacci(number) {
    return number < 2 ? number : fibonacci(number - 1) + fibonacci(number - 2); // calls fibonacci
}

/** Its closures die young, and keep the collector busy. @param {number} round */
function größe(round) {
    /** @param {number} left @param {number} right */
    function compare(left, right) {
        return addUp(20) + left - right + round; // calls addUp
    }
    new Array(20000).fill(round);
    return [5, 3, 8, 1, 9, 2, 7, 4].sort(compare); // calls compare
}

function digest() {
    return crypto.createHash('sha512').update(Buffer.alloc(50000)).digest();
}

/** @param {number} round */
function serve(round) {
    addUp( // calls addUp
        10000 + mix(round)); // calls mix
    fibonacci(17); // calls fibonacci
    größe(round); // calls größe
    digest(); // calls digest
}

/** @param {number} seconds */
function main(seconds) {
    console.log('ready');
    for (let round = 0; process.cpuUsage().user < seconds * 1e6; round++)
        serve(round); // calls serve
}

main(Number(process.argv[2])); // calls main
