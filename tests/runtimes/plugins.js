// Runs one function after another, each in the memory that the one before it has given up.
function run(name) {
    (0, eval)(`(function ${name}(end) {
        let sum = 0;
        while (Date.now() < end)
            for (let i = 0; i < 2000; i++) sum += i;
        return sum;
    })`)(Date.now() + 40);
}

function even(round) {
    run("Even" + round);
}

function odd(round) {
    run("Odd_" + round);
}

for (let round = 10; round < 40; round++) {
    (round % 2 ? odd : even)(round);
    globalThis.gc();
}
