/** Python's arithmetic, rounding and reading of numbers. */
import { refuse } from "../error.js";
import { floatPower } from "./power.js";

const MOST_POWER_BITS = 100_000;

export function floorDivide(a: bigint, b: bigint): bigint {
  return (a - modulo(a, b)) / b;
}

export function modulo(a: bigint, b: bigint): bigint {
  return b === 0n ? refuse("division by zero.") : ((a % b) + b) % b;
}

/** The nearest whole number to `a / b`, and the even one at a tie. */
export function roundedQuotient(a: bigint, b: bigint): bigint {
  if (b < 0n) return roundedQuotient(-a, -b);
  const [quotient, twice] = [floorDivide(a, b), 2n * modulo(a, b)];
  return twice > b || (twice === b && quotient % 2n !== 0n) ? quotient + 1n : quotient;
}

/** A number as an exact numerator and denominator. */
export function fractionOf(value: number | bigint): [bigint, bigint] {
  if (typeof value === "bigint") return [value, 1n];
  if (!Number.isFinite(value)) refuse("expected a finite number.");
  let [numerator, shift] = [value, 0n];
  for (; !Number.isInteger(numerator); shift++) numerator *= 2;
  return [BigInt(numerator), 1n << shift];
}

/** `value * 10 ** digits`, rounded exactly. */
export function scaled(value: number | bigint, digits: number): bigint {
  if (Math.abs(digits) > 1000) refuse("a precision is at most 1000 digits.");
  const [numerator, denominator] = fractionOf(value);
  const scale = 10n ** BigInt(Math.abs(digits));
  return digits < 0 ? roundedQuotient(numerator, denominator * scale) : roundedQuotient(numerator * scale, denominator);
}

export const isNegative = (value: number | bigint): boolean => value < 0 || Object.is(value, -0);
const zeroWithSignOf = (value: number): number => (isNegative(value) ? -0 : 0);

export function round(value: number | bigint, digits: number): number | bigint {
  if (typeof value === "bigint") return digits >= 0 ? value : scaled(value, digits) * 10n ** BigInt(-digits);
  return Number.isFinite(value) ? Number(`${scaled(value, digits)}e${-digits}`) || zeroWithSignOf(value) : value;
}

export function toFloat(value: number | bigint): number {
  const float = Number(value);
  return typeof value === "bigint" && !Number.isFinite(float) ? refuse("the number is too large for a float.") : float;
}

export function truncate(value: number | bigint): bigint {
  const [numerator, denominator] = fractionOf(value);
  return numerator / denominator;
}

/** `a / b` rounded once, also where a float cannot hold `a` or `b`. */
export function divide(a: bigint, b: bigint): number {
  if (b === 0n) refuse("division by zero.");
  if (a === 0n || (Number.isSafeInteger(Number(a)) && Number.isSafeInteger(Number(b)))) return Number(a) / Number(b);
  const digits = 80 + String(b).length;
  const quotient = Number(`${(a * 10n ** BigInt(digits)) / b}e-${digits}`);
  return Number.isFinite(quotient) ? quotient : refuse("the number is too large for a float.");
}

function floatModulo(a: number, b: number): number {
  const rest = b === 0 ? refuse("division by zero.") : a % b;
  if (rest === 0) return zeroWithSignOf(b);
  return rest < 0 === b < 0 ? rest : rest + b;
}

function floatFloorDivide(a: number, b: number): number {
  const rest = b === 0 ? refuse("division by zero.") : a % b;
  const quotient = (a - rest) / b - Number(rest !== 0 && rest < 0 !== b < 0);
  if (quotient === 0) return zeroWithSignOf(a / b);
  return Math.floor(quotient) + Number(quotient - Math.floor(quotient) > 0.5);
}

function power(a: bigint, b: bigint): bigint | number {
  if (b < 0n) return floatPower(toFloat(a), toFloat(b));
  if (a * a > 1n && Math.log2(Math.abs(Number(a))) * Number(b) > MOST_POWER_BITS) refuse("this power is too large.");
  return a ** b;
}

type Operation = [(a: bigint, b: bigint) => bigint | number, (a: number, b: number) => number];

const OPERATIONS: Record<string, Operation> = {
  "+": [(a, b) => a + b, (a, b) => a + b],
  "-": [(a, b) => a - b, (a, b) => a - b],
  "*": [(a, b) => a * b, (a, b) => a * b],
  "/": [divide, (a, b) => (b === 0 ? refuse("division by zero.") : a / b)],
  "//": [floorDivide, floatFloorDivide],
  "%": [modulo, floatModulo],
  "**": [power, floatPower],
};

export function calculate(operator: string, a: bigint | number, b: bigint | number): bigint | number {
  const [onInts, onFloats] = OPERATIONS[operator] as Operation;
  return typeof a === "bigint" && typeof b === "bigint" ? onInts(a, b) : onFloats(toFloat(a), toFloat(b));
}

/** Python reads the digits of every script. Falling back on a default for those would hide the number. */
function withoutSeparators(text: string): string {
  if (/(?![0-9])\p{Nd}/u.test(text)) refuse("only the digits 0 to 9 can be read as a number.");
  return text.trim().replaceAll(/(?<=[\da-z])_(?=[\da-z])/gi, "");
}

/** Python's `float(text)`. */
export function readFloat(text: string): number | undefined {
  const bare = withoutSeparators(text).toLowerCase();
  if (/(?<!\d)_|_(?!\d)/.test(text)) return undefined;
  if (/^[+-]?inf(inity)?$/.test(bare)) return bare.startsWith("-") ? -Infinity : Infinity;
  return /^[+-]?((\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?|nan)$/.test(bare) ? Number(bare) : undefined;
}

const PREFIXES: Record<string, number> = { "0b": 2, "0o": 8, "0x": 16 };

/** Python's `int(text, base)`. */
export function readInteger(text: string, givenBase: number): bigint | undefined {
  const [, sign, body = ""] = /^([+-]?)([\da-z]+)$/.exec(withoutSeparators(text).toLowerCase()) ?? [];
  const prefixed = PREFIXES[body.slice(0, 2)];
  const base = givenBase || (prefixed ?? 10);
  const digits = Array.from(prefixed === base ? body.slice(2) : body, (char) => parseInt(char, base));
  if (digits.length === 0 || digits.some(Number.isNaN)) return undefined;
  const size = base === 10 ? BigInt(body) : digits.reduce((sum, digit) => sum * BigInt(base) + BigInt(digit), 0n);
  return sign === "-" ? -size : size;
}
