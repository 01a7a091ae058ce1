// 64-bit integers, as their low and high words.

fn late_vec2u(x: vec2u) -> vec2u {
  return x;
}

fn widen(x: i32) -> vec2u {
  return vec2u(u32(x), u32(x >> 31u));
}

fn is_negative(x: vec2u) -> bool {
  return i32(x.y) < 0;
}

fn less_i64(a: vec2u, b: vec2u) -> bool {
  return (i32(a.y) < i32(b.y)) | ((a.y == b.y) & (a.x < b.x));
}

fn min_i64(a: vec2u, b: vec2u) -> vec2u {
  return select(b, a, less_i64(a, b));
}

fn max_i64(a: vec2u, b: vec2u) -> vec2u {
  return select(a, b, less_i64(a, b));
}

fn add_i64(a: vec2u, b: vec2u) -> vec2u {
  let low = a.x + b.x;
  return vec2u(low, a.y + b.y + u32(low < a.x));
}

fn sub_i64(a: vec2u, b: vec2u) -> vec2u {
  return vec2u(a.x - b.x, a.y - b.y - u32(a.x < b.x));
}

fn neg_i64(x: vec2u) -> vec2u {
  return sub_i64(vec2u(), x);
}

fn neg_where(x: vec2u, condition: bool) -> vec2u {
  return select(x, neg_i64(x), condition);
}

fn abs_i64(x: vec2u) -> vec2u {
  return neg_where(x, is_negative(x));
}

// The high word of a product.
fn mul_high(a: u32, b: u32) -> u32 {
  let first = (a >> 16u) * (b & 0xffffu) + (((a & 0xffffu) * (b & 0xffffu)) >> 16u);
  let second = (a & 0xffffu) * (b >> 16u) + (first & 0xffffu);
  return (a >> 16u) * (b >> 16u) + (first >> 16u) + (second >> 16u);
}

fn mul_i64(a: vec2u, b: vec2u) -> vec2u {
  return vec2u(a.x * b.x, mul_high(a.x, b.x) + a.x * b.y + a.y * b.x);
}

// WGSL takes a count modulo 32, but naga leaves a larger one undefined.
fn shl_i64(a: vec2u, b: vec2u) -> vec2u {
  let count = b.x & 31u;
  let near = vec2u(a.x << count, (a.y << count) | ((a.x >> 1u) >> (31u - count)));
  let moved = select(near, vec2u(0u, near.x), b.x >= 32u);
  return select(vec2u(), moved, (b.y == 0u) & (b.x < 64u));
}

fn shr_i64(a: vec2u, b: vec2u) -> vec2u {
  let whole_count = select(63u, min(b.x, 63u), b.y == 0u);
  let count = whole_count & 31u;
  let high = i32(a.y) >> count;
  let near = vec2u((a.x >> count) | ((a.y << 1u) << (31u - count)), u32(high));
  return select(near, widen(high), whole_count >= 32u);
}

// Takes the next 19 bits of the quotient, by an estimate that is never too large.
fn division_step(state: vec4u, divisor: vec2u, reciprocal: f32) -> vec4u {
  let part = truncate_u64(float_of_u64(state.zw) * reciprocal);
  return vec4u(add_i64(state.xy, part), sub_i64(state.zw, mul_i64(part, divisor)));
}

// The quotient and the remainder of numbers up to 2^63.
fn divide_u64(a: vec2u, b: vec2u) -> vec4u {
  if (a.y | b.y) == 0u {
    let quotient = a.x / b.x;
    return vec4u(quotient, 0u, a.x - quotient * b.x, 0u);
  }
  let reciprocal = 0x1.ffffep-1f / max(float_of_u64(b), 1.0f);
  var state = division_step(vec4u(vec2u(), a), b, reciprocal);
  state = division_step(state, b, reciprocal);
  state = division_step(state, b, reciprocal);
  state = division_step(state, b, reciprocal);
  let rest = sub_i64(state.zw, b);
  return select(vec4u(add_i64(state.xy, vec2u(1u, 0u)), rest), state, is_negative(rest));
}

fn floordiv_i64(a: vec2u, b: vec2u) -> vec2u {
  let sizes = divide_u64(abs_i64(a), abs_i64(b));
  let negative = is_negative(a ^ b);
  let size = add_i64(sizes.xy, vec2u(u32(negative & any(sizes.zw != vec2u())), 0u));
  return select(neg_where(size, negative), vec2u(), all(b == vec2u()));
}

fn mod_i64(a: vec2u, b: vec2u) -> vec2u {
  return select(sub_i64(a, mul_i64(floordiv_i64(a, b), b)), vec2u(), all(b == vec2u()));
}

fn pow_i64(a: vec2u, b: vec2u) -> vec2u {
  let one = vec2u(1u, 0u);
  var product = one;
  var factor = a;
  let exponent = select(b, b & one, is_negative(b));
  for (var rest = exponent; any(rest != vec2u()); rest = shr_i64(rest, one)) {
    product = mul_i64(product, select(one, factor, (rest.x & 1u) != 0u));
    factor = mul_i64(factor, factor);
  }
  return select(product, vec2u(), is_negative(b) & any(abs_i64(a) != one));
}
