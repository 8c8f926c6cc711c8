// Arithmetic, closures, JSON and a regular expression, for as many rounds as the argument says.
function spin(steps) {
  let sum = 0;
  for (let i = 0; i < steps; i++) sum = (sum + (i ^ (sum >> 3))) | 0;
  return sum;
}

function text() {
  const rows = Array.from({ length: 50 }, (_, number) => ({ key: `a${number}` }));
  return JSON.stringify(rows).replace(/a(\d+)/g, "$1").length;
}

let total = 0;
for (let round = Number(process.argv[2]); round > 0; round--) total += spin(50000) + text();
console.log(total);
