; The quick part of a load's and a store's work for the fill pattern: a test of the shadow.

declare void @__asiago_notice_writes(ptr, i64) nounwind
declare void @__asiago_fill(ptr, i64) nounwind

define linkonce_odr void @__asiago_before_load(ptr %address, i64 %size) alwaysinline nounwind {
  %may = call i1 @__asiago_may_be_poisoned(ptr %address, i64 %size)
  br i1 %may, label %slow, label %done, !prof !0
slow:
  call void @__asiago_notice_writes(ptr %address, i64 %size)
  br label %done
done:
  ret void
}

define linkonce_odr void @__asiago_after_store(ptr %address, i64 %size) alwaysinline nounwind {
  %may = call i1 @__asiago_may_be_poisoned(ptr %address, i64 %size)
  br i1 %may, label %slow, label %done, !prof !0
slow:
  call void @__asiago_fill(ptr %address, i64 %size)
  br label %done
done:
  ret void
}

; The size is a constant, so one case remains of the switch.
define linkonce_odr i1 @__asiago_may_be_poisoned(ptr %address, i64 %size) alwaysinline nounwind {
  %number = ptrtoint ptr %address to i64
  %flipped = xor i64 %number, u0x500000000000
  %shadow = inttoptr i64 %flipped to ptr
  switch i64 %size, label %other [
    i64 1, label %bytes1
    i64 2, label %bytes2
    i64 4, label %bytes4
    i64 8, label %bytes8
    i64 16, label %bytes16
  ]
bytes1:
  %shadow1 = load i8, ptr %shadow, align 1
  %poisoned1 = icmp ne i8 %shadow1, 0
  ret i1 %poisoned1
bytes2:
  %shadow2 = load i16, ptr %shadow, align 1
  %poisoned2 = icmp ne i16 %shadow2, 0
  ret i1 %poisoned2
bytes4:
  %shadow4 = load i32, ptr %shadow, align 1
  %poisoned4 = icmp ne i32 %shadow4, 0
  ret i1 %poisoned4
bytes8:
  %shadow8 = load i64, ptr %shadow, align 1
  %poisoned8 = icmp ne i64 %shadow8, 0
  ret i1 %poisoned8
bytes16:
  %shadow16 = load i128, ptr %shadow, align 1
  %poisoned16 = icmp ne i128 %shadow16, 0
  ret i1 %poisoned16
other:
  ret i1 true
}

!0 = !{!"branch_weights", i32 1, i32 1000}
