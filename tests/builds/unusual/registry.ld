SECTIONS { .parts : { parts_begin = .; KEEP(*(parts)) parts_end = .; } } INSERT AFTER .rodata;
