// Conversions. WGSL leaves open how its own round, and what they make of a NaN.

fn to_bfloat16(x: f32) -> u32 {
  let bits = bitcast<u32>(x);
  return select((bits + ((bits >> 16u) & 1u) + 0x7fffu) >> 16u, 0x7fc0u, is_nan(x));
}

// Rounds to the nearest, and ties to even.
fn to_float16(x: f32) -> u32 {
  let size = magnitude_bits(x);
  // Adding 0.5 leaves a float's last bit worth 2^-24, so the addition rounds a subnormal.
  let subnormal = bitcast<u32>(abs(x) + 0.5f) - 0x3f000000u;
  let normal = min((size + ((size >> 13u) & 1u) - 0x37fff001u) >> 13u, 0x7c00u);
  let bits = select(select(normal, subnormal, size < 0x38800000u), 0x7e00u, is_nan(x));
  return bits | ((bitcast<u32>(x) >> 16u) & 0x8000u);
}

fn bits_of_f16(x: f16) -> u32 {
  return pack2x16float(vec2f(f32(x), 0.0f));
}

fn f16_of_bits(bits: u32) -> f16 {
  return f16(unpack2x16float(bits).x);
}

fn truncate_i8(x: f32) -> i32 {
  return select(i32(clamp(x, -128.0f, 127.0f)), 0, is_nan(x));
}

fn truncate_u8(x: f32) -> u32 {
  return select(u32(i32(clamp(x, 0.0f, 255.0f))), 0u, is_nan(x));
}

fn truncate_i32(x: f32) -> i32 {
  let inside = i32(clamp(x, -0x1p31f, 0x1.fffffep30f));
  return select(select(inside, 0x7fffffff, x >= 0x1p31f), 0, is_nan(x));
}

fn truncate_u32(x: f32) -> u32 {
  let inside = u32(clamp(x, 0.0f, 0x1.fffffep31f));
  return select(select(inside, 0xffffffffu, x >= 0x1p32f), 0u, is_nan(x));
}

// For 0 <= x < 2^64.
fn truncate_u64(x: f32) -> vec2u {
  let high = floor(x * 0x1p-32f);
  return vec2u(u32(fma(high, -0x1p32f, x)), u32(high));
}

fn truncate_i64(x: f32) -> vec2u {
  let negative = bitcast<i32>(x) < 0;
  let limit = select(vec2u(0xffffffffu, 0x7fffffffu), vec2u(0u, 0x80000000u), negative);
  let inside = neg_where(truncate_u64(min(abs(x), 0x1p63f)), negative);
  return select(select(limit, inside, magnitude_bits(x) < 0x5f000000u), vec2u(), is_nan(x));
}

// Some drivers' own conversion rounds twice.
fn float_of_u32(x: u32) -> f32 {
  return fma(f32(i32(x >> 16u)), 65536.0f, f32(i32(x & 0xffffu)));
}

fn float_of_u64(x: vec2u) -> f32 {
  let zeros = countLeadingZeros(x.y | 1u);
  let kept = (x.y << zeros) | ((x.x >> 1u) >> (31u - zeros));
  // The last bit stands for all that was dropped, so that the number is rounded only once.
  let top = select(kept | u32((x.x << zeros) != 0u), x.x, x.y == 0u);
  return float_of_u32(top) * select(bitcast<f32>((159u - zeros) << 23u), 1.0f, x.y == 0u);
}

fn float_of_i64(x: vec2u) -> f32 {
  let size = float_of_u64(abs_i64(x));
  return select(size, -size, is_negative(x));
}
