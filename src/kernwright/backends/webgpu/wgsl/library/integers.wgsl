// 32-bit integer operations with the language's meaning.

fn late_bool(x: bool) -> bool {
  return x;
}

fn wrap_i8(x: i32) -> i32 {
  return (x << 24u) >> 24u;
}

fn late_i32(x: i32) -> i32 {
  return x;
}

fn late_u32(x: u32) -> u32 {
  return x;
}

fn shl_i32(a: i32, b: i32) -> i32 {
  return i32(shl_u32(u32(a), u32(b)));
}

fn shl_u32(a: u32, b: u32) -> u32 {
  return select(0u, a << (b & 31u), b < 32u);
}

fn shr_i32(a: i32, b: i32) -> i32 {
  return a >> min(u32(b), 31u);
}

fn shr_u32(a: u32, b: u32) -> u32 {
  return select(0u, a >> (b & 31u), b < 32u);
}

fn floordiv_i32(a: i32, b: i32) -> i32 {
  let quotient = a / b;
  let rounded_up = (quotient * b != a) & ((a ^ b) < 0);
  return select(quotient - i32(rounded_up), 0, b == 0);
}

fn floordiv_u32(a: u32, b: u32) -> u32 {
  return select(a / b, 0u, b == 0u);
}

fn mod_i32(a: i32, b: i32) -> i32 {
  return select(a - floordiv_i32(a, b) * b, 0, b == 0);
}

fn mod_u32(a: u32, b: u32) -> u32 {
  return select(a % b, 0u, b == 0u);
}

fn square_i32(x: i32) -> i32 {
  return x * x;
}

fn cube_i32(x: i32) -> i32 {
  return x * x * x;
}

fn square_u32(x: u32) -> u32 {
  return x * x;
}

fn cube_u32(x: u32) -> u32 {
  return x * x * x;
}

fn pow_u32(a: u32, b: u32) -> u32 {
  var product = 1u;
  var factor = a;
  for (var rest = b; rest != 0u; rest >>= 1u) {
    product *= select(1u, factor, (rest & 1u) != 0u);
    factor *= factor;
  }
  return product;
}

fn pow_i32(a: i32, b: i32) -> i32 {
  let power = i32(pow_u32(u32(a), u32(select(b, b & 1, b < 0))));
  return select(power, 0, (b < 0) & (abs(a) != 1));
}
