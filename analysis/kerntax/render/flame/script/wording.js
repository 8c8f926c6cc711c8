// Wording, as in reports/flame_captions.py.

// Rounded as Python does, from the exact binary value, so that a note and a sum show one figure.
const formats = [0, 1, 2].map((digits) =>
  new Intl.NumberFormat("en-US", { minimumFractionDigits: digits, maximumFractionDigits: digits, roundingMode: "halfEven" }));
const figure = (value, digits) => formats[digits].format(value.toFixed(60));

function amount(weight, signed = false) {
  const size = Math.abs(weight);
  const sign = weight < 0 ? "-" : signed ? "+" : "";
  if (data.unit !== "ns") {
    const digits = size >= 10 || Number.isInteger(size) ? 0 : 1;
    const unit = size === 1 ? data.unit.replace(/^(sample|count)s$/, "$1") : data.unit;
    return `${sign}${size < 1 ? Number(size.toPrecision(2)) : figure(size, digits)} ${unit}`;
  }
  const units = [[1e9, "s"], [1e6, "ms"], [1e3, "us"]];
  const [scale, unit] = units.find(([least]) => size >= least * 0.9995) ?? [1, "ns"];
  const value = size / scale;
  const digits = value >= 99.95 || unit === "ns" ? 0 : value >= 9.995 ? 1 : 2;
  return `${sign}${figure(value, digits)} ${unit}`;
}

function percent(share) {
  if (share > 0 && share < 0.00005) return "<0.01%";
  return `${(100 * share).toFixed(share > 0 && share < 0.01 ? 2 : 1)}%`;
}

function fit(text, columns) {
  const chars = [...text];
  const wide = chars.slice(0, columns).filter((char) => char >= "\u2e80").length;
  columns = Math.max(columns - wide, columns >> 1);
  if (chars.length <= columns) return text;
  return columns >= 3 ? `${chars.slice(0, columns - 1).join("")}\u2026` : "";
}
