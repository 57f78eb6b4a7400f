@strong = global i8 0
@copy = available_externally global i8 0
@weak = weak global i8 0
@local = internal global i8 0

declare void @other()

define void @operators(i32 %n, ptr %p, { i32, i1 } %pair) {
  %add = add i32 %n, 3 ;; Add
  %sub = sub i32 %n, 3 ;; Subtract
  %mul = mul i32 %n, 3 ;; Multiply
  %udiv = udiv i32 %n, 3 ;; Divide { is_signed: false }
  %sdiv = sdiv i32 %n, 3 ;; Divide { is_signed: true }
  %urem = urem i32 %n, 3 ;; Remainder { is_signed: false }
  %srem = srem i32 %n, 3 ;; Remainder { is_signed: true }
  %shl = shl i32 %n, 3 ;; ShiftLeft
  %lshr = lshr i32 %n, 3 ;; ShiftRight { is_signed: false }
  %ashr = ashr i32 %n, 3 ;; ShiftRight { is_signed: true }
  %and = and i32 %n, 3 ;; And
  %or = or i32 %n, 3 ;; Or
  %xor = xor i32 %n, 3 ;; Xor
  %offset = getelementptr i8, ptr %p, i32 %n ;; Offset
  %trunc = trunc i32 %n to i8 ;; Truncate
  %zext = zext i32 %n to i64 ;; Extend { is_signed: false }
  %sext = sext i32 %n to i64 ;; Extend { is_signed: true }
  %address = ptrtoint ptr %p to i64 ;; PointerToInteger
  %first = extractvalue { i32, i1 } %pair, 0 ;; Extract
  ret void
}

define linkonce_odr i32 @sample(i32 %n) personality ptr @other {
start:
  %slot = alloca i32 ; Alloca
  store i32 %n, ptr %slot ; Store
  %loaded = load i32, ptr %slot ; Load
  %offset = getelementptr i8, ptr %slot, i32 %n ; Offset
  %shifted = lshr i32 %n, 1 ; ShiftRight
  %flipped = xor i32 %n, 1 ; ExclusiveOr
  %unsigned = zext i32 %n to i64 ; ZeroExtend
  %signed = sext i32 %n to i64 ; SignExtend
  %sum = add i32 %n, 1 ; Other
  %old = atomicrmw add ptr %slot, i32 1 seq_cst ; Atomic
  %pair = cmpxchg ptr %slot, i32 1, i32 2 seq_cst seq_cst ; Atomic
  %less = icmp ult i32 %n, 9 ; Compare
  %chosen = select i1 %less, i32 1, i32 2 ; Select
  br i1 %less, label %choose, label %throw ; Branch
choose:
  switch i32 %n, label %end [ i32 3, label %throw  i32 5, label %jump ] ; Switch
throw:
  invoke void @other() to label %jump unwind label %land ; Invoke
land:
  %caught = landingpad { ptr, i32 } cleanup ; LandingPad
  unreachable ; Unreachable
jump:
  call void @other() ; Call
  br label %end ; Branch
end:
  %result = phi i32 [ 0, %choose ], [ 1, %jump ] ; Phi
  ret i32 %result ; Return
}
