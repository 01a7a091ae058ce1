// Float32 operations that keep NaN and infinities. A compiler may assume that there are none, so
// these functions look at bits.

// A call is no constant expression, in which an infinity or a NaN would be an error.
fn from_bits(bits: u32) -> f32 {
  return bitcast<f32>(bits);
}

fn late_f32(x: f32) -> f32 {
  return x;
}

fn magnitude_bits(x: f32) -> u32 {
  return bitcast<u32>(x) & 0x7fffffffu;
}

fn is_nan(x: f32) -> bool {
  return magnitude_bits(x) > 0x7f800000u;
}

fn is_finite(x: f32) -> bool {
  return magnitude_bits(x) < 0x7f800000u;
}

fn is_nonzero(x: f32) -> bool {
  return magnitude_bits(x) != 0u;
}

fn with_sign_of(x: f32, model: f32) -> f32 {
  return bitcast<f32>(magnitude_bits(x) | (bitcast<u32>(model) & 0x80000000u));
}

fn nan_where(x: f32, condition: bool) -> f32 {
  return bitcast<f32>(select(bitcast<u32>(x), 0x7fc00000u, condition));
}

fn min_f32(a: f32, b: f32) -> f32 {
  return select(b, a, (a < b) | is_nan(a));
}

fn max_f32(a: f32, b: f32) -> f32 {
  return select(b, a, (a > b) | is_nan(a));
}

// x times a zero that has the model's sign.
fn times_zero(x: f32, model: f32) -> f32 {
  let product = (bitcast<u32>(x) ^ bitcast<u32>(model)) & 0x80000000u;
  return nan_where(bitcast<f32>(product), !is_finite(x));
}

fn square(x: f32) -> f32 {
  return x * x;
}

fn cube(x: f32) -> f32 {
  return x * x * x;
}

// a * b % m, for a < 2m, b < 2^24 and m < 2^24. The estimated quotient is off by less than 64.
fn product_modulo(a: u32, b: u32, m: u32) -> u32 {
  let estimate = u32(f32(a) * f32(b) / f32(m));
  return (a * b - estimate * m + 64u * m) % m;
}

// C's fmod, which is exact. WGSL's % rounds the quotient first.
fn truncated_remainder(a: f32, b: f32) -> f32 {
  let dividend = magnitude_bits(a);
  let divisor = magnitude_bits(b);
  let exponent = max(divisor >> 23u, 1u);
  let gap = max(dividend >> 23u, 1u) - exponent;
  let modulus = max(divisor - ((exponent - 1u) << 23u), 1u);
  var power = (1u << ((gap >> 4u) & 15u)) % modulus;
  power = product_modulo(power << ((gap >> 3u) & 1u), power, modulus);
  power = product_modulo(power << ((gap >> 2u) & 1u), power, modulus);
  power = product_modulo(power << ((gap >> 1u) & 1u), power, modulus);
  power = product_modulo(power << (gap & 1u), power, modulus);
  let rest = product_modulo(power, dividend - ((exponent + gap - 1u) << 23u), modulus);
  let size = bitcast<f32>(bitcast<u32>(f32(rest) * 0x1p-23f)) * bitcast<f32>(exponent << 23u);
  let result = select(with_sign_of(size, a), a, dividend < divisor);
  return nan_where(result, !is_finite(a) | is_nan(b));
}

fn has_other_sign(remainder: f32, b: f32) -> bool {
  return is_nonzero(remainder) & ((bitcast<i32>(remainder) ^ bitcast<i32>(b)) < 0);
}

fn mod_f32(a: f32, b: f32) -> f32 {
  let remainder = truncated_remainder(a, b);
  let result = select(remainder, remainder + b, has_other_sign(remainder, b));
  return select(0.0f, with_sign_of(result, b), is_nonzero(b));
}

fn floordiv_f32(a: f32, b: f32) -> f32 {
  let remainder = truncated_remainder(a, b);
  let quotient = round((a - remainder) / b) - f32(has_other_sign(remainder, b));
  let result = with_sign_of(quotient, bitcast<f32>(bitcast<u32>(a) ^ bitcast<u32>(b)));
  return select(0.0f, nan_where(result, is_nan(remainder)), is_nonzero(b));
}
