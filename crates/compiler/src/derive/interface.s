# The functions of clang's sanitizer headers, which a program may call because the capture has
# __has_feature(address_sanitizer), or because its own build has a sanitizer. All are weak: they serve in a
# variant whose runtime lacks them, since it has nothing to annotate, count or describe.

.macro weak names:vararg
.irp name, \names
.weak \name
.type \name, @function
\name:
.endr
.endm

.text

# Nothing to do, and nothing to tell.
weak __asan_addr_is_in_fake_stack, __asan_address_is_poisoned, __asan_describe_address
weak __asan_get_alloc_stack, __asan_get_current_fake_stack, __asan_get_free_stack
weak __asan_get_report_access_size, __asan_get_report_access_type, __asan_get_report_address
weak __asan_get_report_bp, __asan_get_report_pc, __asan_get_report_sp, __asan_handle_no_return
weak __asan_poison_memory_region, __asan_print_accumulated_stats, __asan_region_is_poisoned
weak __asan_report_present, __asan_set_death_callback, __asan_set_error_report_callback
weak __asan_suppress_fake_stack, __asan_unpoison_memory_region, __asan_unsuppress_fake_stack
weak __asan_update_allocation_context
weak __lsan_disable, __lsan_do_leak_check, __lsan_do_recoverable_leak_check, __lsan_enable
weak __lsan_ignore_object, __lsan_register_root_region, __lsan_unregister_root_region
weak __msan_allocated_memory, __msan_check_mem_is_initialized, __msan_copy_shadow, __msan_dump_shadow
weak __msan_finish_switch_fiber, __msan_get_origin, __msan_get_track_origins, __msan_get_umr_origin
weak __msan_has_dynamic_component, __msan_origin_is_descendant_or_same, __msan_partial_poison
weak __msan_poison, __msan_print_shadow, __msan_scoped_disable_interceptor_checks
weak __msan_scoped_enable_interceptor_checks, __msan_set_death_callback, __msan_set_expect_umr
weak __msan_set_keep_going, __msan_set_origin, __msan_start_switch_fiber
weak __msan_unpoison, __msan_unpoison_param, __msan_unpoison_string
weak __sanitizer_annotate_contiguous_container, __sanitizer_annotate_double_ended_contiguous_container
weak __sanitizer_contiguous_container_find_bad_address, __sanitizer_copy_contiguous_container_annotations
weak __sanitizer_cov_dump, __sanitizer_cov_reset, __sanitizer_dump_coverage
weak __sanitizer_double_ended_contiguous_container_find_bad_address
weak __sanitizer_dtor_callback, __sanitizer_dtor_callback_fields, __sanitizer_dtor_callback_vptr
weak __sanitizer_finish_switch_fiber, __sanitizer_get_allocated_begin, __sanitizer_get_current_allocated_bytes
weak __sanitizer_get_free_bytes, __sanitizer_get_heap_size, __sanitizer_get_module_and_offset_for_pc
weak __sanitizer_get_report_path, __sanitizer_get_unmapped_bytes, __sanitizer_install_malloc_and_free_hooks
weak __sanitizer_print_memory_profile, __sanitizer_print_stack_trace, __sanitizer_purge_allocator
weak __sanitizer_report_error_summary, __sanitizer_sandbox_on_notify, __sanitizer_set_death_callback
weak __sanitizer_set_report_fd, __sanitizer_set_report_path, __sanitizer_start_switch_fiber
weak __tsan_acquire, __tsan_release, __tsan_flush_memory, __tsan_ignore_thread_begin, __tsan_ignore_thread_end
.irp event, create, destroy, pre_lock, post_lock, pre_unlock, post_unlock, pre_signal, post_signal, pre_divert, post_divert
weak __tsan_mutex_\event
.endr
weak __tsan_create_fiber, __tsan_destroy_fiber, __tsan_get_current_fiber, __tsan_set_fiber_name, __tsan_switch_to_fiber
.irp event, assign_tag, read, register_header, register_tag, write
weak __tsan_external_\event
.endr
# TSan's runtime has these too, which programs declare for themselves.
.irp name, BenignRace, BenignRaceSized, HappensAfter, HappensBefore, NewMemory, ThreadName, EnableRaceDetection
weak Annotate\name
.endr
.irp name, IgnoreReadsBegin, IgnoreReadsEnd, IgnoreWritesBegin, IgnoreWritesEnd, IgnoreSyncBegin, IgnoreSyncEnd
weak Annotate\name
.endr
.irp name, RWLockAcquired, RWLockCreate, RWLockCreateStatic, RWLockDestroy, RWLockReleased
weak Annotate\name
.endr
# What a shared library or a foreign object calls if it was built for libFuzzer.
.irp hook, 8bit_counters_init, pcs_init, trace_div4, trace_div8, trace_gep, trace_pc_indir, trace_switch
weak __sanitizer_cov_\hook
.endr
.irp bytes, 1, 2, 4, 8
weak __sanitizer_cov_trace_cmp\bytes, __sanitizer_cov_trace_const_cmp\bytes
.endr
.irp hook, memcmp, memmem, strcasecmp, strcasestr, strcmp, strncasecmp, strncmp, strstr
weak __sanitizer_weak_hook_\hook
.endr
.globl __asiago_nothing
__asiago_nothing:
  xorl %eax, %eax
  ret

# For these, all is well if the answer is 1.
weak __sanitizer_acquire_crash_state
weak __sanitizer_verify_contiguous_container, __sanitizer_verify_double_ended_contiguous_container
  movl $1, %eax
  ret

# And for this one, if it is -1.
weak __msan_test_shadow
  movq $-1, %rax
  ret

weak __sanitizer_get_estimated_allocated_size
  movq %rdi, %rax
  ret

weak __sanitizer_get_allocated_size_fast
  jmp __sanitizer_get_allocated_size

# These two are left only where the allocator is libc's.
weak __sanitizer_get_allocated_size
  jmp malloc_usable_size

weak __sanitizer_get_ownership
  xorl %eax, %eax
  testq %rdi, %rdi
  setnz %al
  ret

# (pc, format, text, size): an empty text.
weak __sanitizer_symbolize_global, __sanitizer_symbolize_pc
  jrcxz 1f
  movb $0, (%rdx)
1: ret

# (address, name, name_size, region, region_size): no name, and no region.
weak __asan_locate_address
  testq %rdx, %rdx
  jz 1f
  movb $0, (%rsi)
1: jrcxz 2f
  movq $0, (%rcx)
2: testq %r8, %r8
  jz 3f
  movq $0, (%r8)
3:
weak __asan_get_report_description
  leaq .Lempty(%rip), %rax
  ret

# (scale, offset): ASan's default mapping.
weak __asan_get_shadow_mapping
  testq %rdi, %rdi
  jz 1f
  movq $3, (%rdi)
1: testq %rsi, %rsi
  jz 2f
  movq $0x7fff8000, (%rsi)
2: ret

# The program has found a bug by itself, and the stock variant will write the report.
weak __asan_report_error
  jmp abort

# Through memcpy, which the runtime checks.
.irp bits, 16, 32, 64
weak __sanitizer_unaligned_load\bits
  pushq $0
  movq %rdi, %rsi
  movq %rsp, %rdi
  movl $\bits / 8, %edx
  call memcpy
  popq %rax
  ret

weak __sanitizer_unaligned_store\bits
  pushq %rsi
  movq %rsp, %rsi
  movl $\bits / 8, %edx
  call memcpy
  popq %rax
  ret
.endr

.section .rodata
.Lempty: .byte 0

.section .tbss, "awT", @nobits
.balign 8
.weak __sancov_lowest_stack
.type __sancov_lowest_stack, @tls_object
__sancov_lowest_stack: .zero 8
