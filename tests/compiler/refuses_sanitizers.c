#if __has_feature(address_sanitizer)
#error "not with ASan"
#endif

int answer(void) { return 42; }
