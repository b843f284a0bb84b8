; A program for testing the linker. It takes two u128s, and returns their product, then the product
; of their low halves and whether that overflowed.

declare void @sol_set_return_data(ptr, i64)

define i64 @entrypoint(ptr %input) {
  %answer = alloca <{ i128, i64, i8 }>, align 8
  ; With no accounts, the data follows two 8-byte lengths.
  %a.at = getelementptr i8, ptr %input, i64 16
  %b.at = getelementptr i8, ptr %input, i64 32
  %a = load i128, ptr %a.at, align 8
  %b = load i128, ptr %b.at, align 8
  %product = mul i128 %a, %b
  store i128 %product, ptr %answer, align 8

  %a.low = trunc i128 %a to i64
  %b.low = trunc i128 %b to i64
  %checked = call { i64, i1 } @llvm.umul.with.overflow.i64(i64 %a.low, i64 %b.low)
  %low = extractvalue { i64, i1 } %checked, 0
  %overflowed = extractvalue { i64, i1 } %checked, 1
  %flag = zext i1 %overflowed to i8
  %low.at = getelementptr i8, ptr %answer, i64 16
  %flag.at = getelementptr i8, ptr %answer, i64 24
  store i64 %low, ptr %low.at
  store i8 %flag, ptr %flag.at

  call void @sol_set_return_data(ptr %answer, i64 25)
  ret i64 0
}
