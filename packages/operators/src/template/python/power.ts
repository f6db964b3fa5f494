/** Powers of floats. V8's `**` is often one bit off where Python's is not, so they are worked out with more bits. */
import { refuse } from "../error.js";
import { divide, fractionOf } from "./numbers.js";

/** Numbers here are fixed-point, with this many bits after the point. */
const BITS = 192n;
const ONE = 1n << BITS;
const LARGEST_EXACT_EXPONENT = 64;

/** The logarithm of a number from 1/2 to 2, by the series of `2 * atanh`. */
function logarithm(x: bigint): bigint {
  const ratio = ((x - ONE) << BITS) / (x + ONE);
  let sum = 0n;
  for (let term = ratio, odd = 1n; term !== 0n; term = (term * ratio * ratio) / (ONE * ONE), odd += 2n)
    sum += term / odd;
  return 2n * sum;
}

function exponential(x: bigint): bigint {
  let sum = 0n;
  for (let term = ONE, count = 1n; term !== 0n; term = (term * x) / (ONE * count++)) sum += term;
  return sum;
}

const LOG_2 = logarithm(2n * ONE);
const bitsOf = (number: bigint): bigint => BigInt(number.toString(2).length);

export function floatPower(base: number, exponent: number): number {
  const near = base ** exponent;
  if (!Number.isFinite(near)) refuse("this power has no finite, real result.");
  if (near === 0 || exponent === 0) return near;
  const [top, bottom] = fractionOf(Math.abs(base));
  if (Number.isInteger(exponent) && exponent > 0 && exponent <= LARGEST_EXACT_EXPONENT) {
    return Math.sign(near) * divide(top ** BigInt(exponent), bottom ** BigInt(exponent));
  }
  const [times, over] = fractionOf(exponent);
  const log = ((logarithm((top << BITS) >> bitsOf(top)) + (bitsOf(top) - bitsOf(bottom) + 1n) * LOG_2) * times) / over;
  const [doublings, rest] = [log / LOG_2, exponential(log % LOG_2)];
  return Math.sign(near) * (doublings < 0n ? divide(rest, ONE << -doublings) : divide(rest << doublings, ONE));
}
