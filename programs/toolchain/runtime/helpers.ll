; Stand-ins for operations that BPF has no instruction for; lowering.py routes them here.
; They join the program after it is optimised, so LLVM can't turn them back into what they replace.

target datalayout = "e-m:e-p:64:64-i64:64-i128:128-n32:64-S128"
target triple = "bpfel"

declare void @sol_memcmp_(ptr, ptr, i64, ptr)

define i32 @memcmp(ptr %left, ptr %right, i64 %length) {
  %slot = alloca i32
  call void @sol_memcmp_(ptr %left, ptr %right, i64 %length, ptr %slot)
  %order = load i32, ptr %slot
  ret i32 %order
}

; A product has overflowed if dividing it does not give the factor back.
define { i64, i1 } @helper.checked_multiply(i64 %a, i64 %b) {
  %product = mul i64 %a, %b
  %by_zero = icmp eq i64 %b, 0
  %divisor = select i1 %by_zero, i64 1, i64 %b
  %expected = select i1 %by_zero, i64 0, i64 %a
  %quotient = udiv i64 %product, %divisor
  %overflowed = icmp ne i64 %quotient, %expected
  %partial = insertvalue { i64, i1 } poison, i64 %product, 0
  %result = insertvalue { i64, i1 } %partial, i1 %overflowed, 1
  ret { i64, i1 } %result
}

; (low + high << 64) times the same, modulo 2^128: the highs matter only against the other's low.
define i128 @helper.wide_multiply(i128 %a, i128 %b) {
  %a.low = trunc i128 %a to i64
  %b.low = trunc i128 %b to i64
  %a.shifted = lshr i128 %a, 64
  %b.shifted = lshr i128 %b, 64
  %a.high = trunc i128 %a.shifted to i64
  %b.high = trunc i128 %b.shifted to i64
  %lows = call i128 @helper.widening_multiply(i64 %a.low, i64 %b.low)
  %left = call i128 @helper.shifted_product(i64 %a.high, i64 %b.low, i128 64)
  %right = call i128 @helper.shifted_product(i64 %a.low, i64 %b.high, i128 64)
  %crossed = add i128 %left, %right
  %product = add i128 %lows, %crossed
  ret i128 %product
}

; Long multiplication, with two 32-bit digits on each side.
define internal i128 @helper.widening_multiply(i64 %a, i64 %b) {
  %a0 = and i64 %a, u0xFFFFFFFF
  %b0 = and i64 %b, u0xFFFFFFFF
  %a1 = lshr i64 %a, 32
  %b1 = lshr i64 %b, 32
  %a0b0 = call i128 @helper.shifted_product(i64 %a0, i64 %b0, i128 0)
  %a0b1 = call i128 @helper.shifted_product(i64 %a0, i64 %b1, i128 32)
  %a1b0 = call i128 @helper.shifted_product(i64 %a1, i64 %b0, i128 32)
  %a1b1 = call i128 @helper.shifted_product(i64 %a1, i64 %b1, i128 64)
  %row0 = add i128 %a0b0, %a0b1
  %row1 = add i128 %a1b0, %a1b1
  %product = add i128 %row0, %row1
  ret i128 %product
}

define internal i128 @helper.shifted_product(i64 %a, i64 %b, i128 %shift) {
  %product = mul i64 %a, %b
  %wide = zext i64 %product to i128
  %shifted = shl i128 %wide, %shift
  ret i128 %shifted
}
