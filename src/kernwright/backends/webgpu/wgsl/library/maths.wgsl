// Float32 functions, each within a few units in the last place. WGSL's own may be off by
// thousands. None has a branch or a loop, and none needs `fma` to be fused.

// e^x from 0 to ln(2), and exact at both ends.
fn exp_near_zero(x: f32) -> f32 {
  var sum = fma(x, 0.0117455432f, 0.0389498621f);
  sum = fma(sum, x, 0.167611241f);
  sum = fma(sum, x, 0.499860048f);
  sum = fma(sum, x, 1.00000656f);
  return fma(sum, x, 1.0f);
}

// x * 2^n, for x from 1 to 2. Where n is out of range, x may be anything.
fn times_two_to_the(x: f32, n: f32) -> f32 {
  // Adding 1.5 * 2^23 leaves a whole number in the low bits, and 127 is the exponent's bias.
  let scale = bitcast<f32>(bitcast<u32>(n + 12583039.0f) << 23u);
  return select(select(x * scale, 0.0f, n < -126.0f), from_bits(0x7f800000u), n > 127.0f);
}

fn exp_f32(x: f32) -> f32 {
  let n = floor(x * 1.44269502f);
  // ln(2) in two parts. The first has so few bits that its multiples are exact. The copy
  // of n keeps compilers from adding the parts up again.
  let rest = fma(leading_bits(n), 2.12194442e-4f, fma(n, -0.693359375f, x));
  return times_two_to_the(exp_near_zero(rest), n);
}

// |x| as y * 2^n with y between the roots of 1/2 and 2: (y, n).
fn split_exponent(x: f32) -> vec2f {
  let size = magnitude_bits(x);
  // A subnormal's bits are its value in units of 2^-149, and no adapter flushes an integer.
  let subnormal = size < 0x800000u;
  let bits = select(i32(size), bitcast<i32>(f32(i32(size))), subnormal);
  let n = (bits - 0x3f3504f3) >> 23u;
  return vec2f(bitcast<f32>(bits - (n << 23u)), f32(n - select(0, 149, subnormal)));
}

// (2 atanh(r) - 2r) / r^3, given r^2.
fn atanh_tail(squared: f32) -> f32 {
  var sum = fma(squared, 0.181818182f, 0.222222222f);
  sum = fma(sum, squared, 0.285714286f);
  sum = fma(sum, squared, 0.4f);
  return fma(sum, squared, 0.666666667f);
}

fn log_f32(x: f32) -> f32 {
  let parts = split_exponent(x);
  let excess = parts.x - 1.0f;
  let ratio = excess / (parts.x + 1.0f);
  // 2r is excess - r * excess, which leaves the division's error only in a small term.
  let near_one = fma(ratio, fma(ratio * ratio, atanh_tail(ratio * ratio), -excess), excess);
  let result = select(x, fma(parts.y, 0.693147181f, near_one), is_finite(x));
  return select(from_bits(0xff800000u), nan_where(result, bitcast<i32>(x) < 0), is_nonzero(x));
}

// The first 12 bits. The product of two such numbers is exact.
fn leading_bits(x: f32) -> f32 {
  return bitcast<f32>(bitcast<u32>(x) & 0xfffff000u);
}

// log2|x| as a sum of 12 leading bits and the rest, to about 30 bits in all.
fn long_log2(x: f32) -> vec2f {
  let parts = split_exponent(x);
  let excess = parts.x - 1.0f;
  let ratio = excess / (parts.x + 1.0f);
  let ratio_high = leading_bits(ratio);
  let excess_high = leading_bits(excess);
  var residue = fma(ratio_high, -excess_high, fma(ratio_high, -2.0f, excess));
  residue = fma(ratio_high, excess_high - excess, residue);
  let ratio_low = residue / (parts.x + 1.0f);
  let tail = fma(ratio * ratio * ratio, atanh_tail(ratio * ratio), 2.0f * ratio_low);
  // 2 / ln(2) in two parts.
  let low = fma(tail, 1.44269504f, ratio_high * 6.24456778e-4f);
  let high = leading_bits(fma(ratio_high, 2.884765625f, parts.y) + low);
  return vec2f(high, fma(ratio_high, 2.884765625f, parts.y - high) + low);
}

// |base|^exponent, for a finite base other than 0.
fn positive_power(base: f32, exponent: f32) -> f32 {
  let logarithm = long_log2(base);
  let bounded = clamp(exponent, -1e12f, 1e12f);
  let high = leading_bits(bounded);
  let low = fma(bounded - high, logarithm.x, bounded * logarithm.y);
  let n = floor(fma(high, logarithm.x, low));
  return times_two_to_the(exp_near_zero((fma(high, logarithm.x, -n) + low) * 0.693147181f), n);
}

fn pow_f32(base: f32, exponent: f32) -> f32 {
  let limit = select(0.0f, from_bits(0x7f800000u), is_nonzero(base) == (exponent > 0.0f));
  let ordinary = is_finite(base) & is_nonzero(base);
  let size = select(limit, positive_power(base, exponent), ordinary);
  let whole = floor(exponent) == exponent;
  let odd = whole & !(floor(exponent * 0.5f) == exponent * 0.5f);
  let undefined = is_nan(base) | is_nan(exponent) | (ordinary & (bitcast<i32>(base) < 0) & !whole);
  let result = nan_where(select(size, with_sign_of(size, base), odd), undefined);
  let unchanged = (bitcast<u32>(base) == 0x3f800000u) | (bitcast<u32>(exponent) == 0x3f800000u);
  return select(1.0f, select(result, base, unchanged), is_nonzero(exponent));
}

// Unlike `clamp`, this passes a NaN on.
fn within_one(x: f32) -> f32 {
  return select(x, with_sign_of(1.0f, x), abs(x) > 1.0f);
}

// x P(x^2) / Q(x^2). Where erf rounds to 1 the ratio stops changing, and the product passes 1.
fn erf_f32(x: f32) -> f32 {
  let squared = min(x * x, 15.015625f);
  var above = fma(squared, 2.0872244e-6f, 2.85340939e-4f);
  above = fma(above, squared, 0.00370551785f);
  above = fma(above, squared, 0.0525716953f);
  above = fma(above, squared, 0.188769102f);
  above = fma(above, squared, 1.12837911f);
  var below = fma(squared, 3.84981613e-5f, 0.0011512693f);
  below = fma(below, squared, 0.0148482658f);
  below = fma(below, squared, 0.113468118f);
  below = fma(below, squared, 0.500625074f);
  below = fma(below, squared, 1.0f);
  return within_one(x * (above / below));
}

// x P(x^2) / Q(x^2). Where tanh rounds to 1 the ratio stops changing, and the product passes 1.
fn tanh_f32(x: f32) -> f32 {
  let squared = min(x * x, 81.0f);
  var above = fma(squared, 1.33546969e-8f, 2.06091099e-5f);
  above = fma(above, squared, 0.00349558983f);
  above = fma(above, squared, 0.133810267f);
  above = fma(above, squared, 1.0f);
  var below = fma(squared, 7.77657363e-7f, 3.28563765e-4f);
  below = fma(below, squared, 0.0258769896f);
  below = fma(below, squared, 0.467143416f);
  below = fma(below, squared, 1.0f);
  return within_one(x * (above / below));
}

// Up to pi / 2.
fn sin_near_zero(x: f32) -> f32 {
  let squared = x * x;
  var sum = fma(squared, 2.60402339e-6f, -1.9808847e-4f);
  sum = fma(sum, squared, 0.00833305623f);
  sum = fma(sum, squared, -0.166666597f);
  return within_one(fma(x * squared, sum, x));
}

// The fraction of |x| / 2pi, in units of 2^-32. Of the bits of 1 / pi, those that would give whole
// turns are skipped, and the next 64 suffice.
fn turn_fraction(x: f32) -> u32 {
  let size = magnitude_bits(x);
  let skipped = max(size >> 23u, 87u) - 87u;
  var words = vec3u(0u, 0u, 0x517cc1b7u);
  words = select(words, vec3u(0u, 0x517cc1b7u, 0x27220a94u), skipped >= 32u);
  words = select(words, vec3u(0x517cc1b7u, 0x27220a94u, 0xfe13abe8u), skipped >= 64u);
  words = select(words, vec3u(0x27220a94u, 0xfe13abe8u, 0xfa9a6ee0u), skipped >= 96u);
  words = select(words, vec3u(0xfe13abe8u, 0xfa9a6ee0u, 0x6db14accu), skipped >= 128u);
  words = select(words, vec3u(0xfa9a6ee0u, 0x6db14accu, 0x9e21c820u), skipped >= 160u);
  let count = vec2u(skipped & 31u);
  let bits = (words.xy << count) | ((words.yz >> vec2u(1u)) >> (31u - count));
  let mantissa = (size & 0x7fffffu) | 0x800000u;
  return mantissa * bits.x + mul_high(mantissa, bits.y);
}

fn sin_of_turn(fraction: u32) -> f32 {
  let mirrored = ((fraction + 0x40000000u) >> 31u) != 0u;
  let near_zero = i32(select(fraction, 0x80000000u - fraction, mirrored));
  return sin_near_zero(f32(near_zero) * 1.46291808e-9f);
}

fn sin_f32(x: f32) -> f32 {
  let fraction = select(turn_fraction(x), 0u - turn_fraction(x), x < 0.0f);
  return nan_where(select(sin_of_turn(fraction), sin_near_zero(x), abs(x) < 1.5f), !is_finite(x));
}

fn cos_f32(x: f32) -> f32 {
  let result = select(sin_of_turn(turn_fraction(x) + 0x40000000u), 1.0f, abs(x) < 0x1p-12f);
  return nan_where(result, !is_finite(x));
}
