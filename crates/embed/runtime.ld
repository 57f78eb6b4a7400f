/* Gathers the runtime's code and its statics, so that it can tell them from the program's by address. */
SECTIONS {
  asiago_text : { *(.text .text.*) }
  asiago_data : { *(.data .bss .bss.* .data.[!r]* .data.r[!e]*) }
  /DISCARD/ : { *(.llvmbc .llvmcmd .llvm_addrsig) }
}
