//! The registers of a thread that a signal or a tracer has stopped.

use libc::{REG_ERR, REG_R8, REG_R9, REG_R10, REG_RAX, REG_RBP, REG_RDI, REG_RDX, REG_RIP, REG_RSI, REG_RSP};

/// A register's place in a signal's context.
#[derive(Clone, Copy)]
pub struct Register(i32);

pub const STACK: Register = Register(REG_RSP);
pub const FRAME: Register = Register(REG_RBP);
pub const INSTRUCTION: Register = Register(REG_RIP);
pub const SYSCALL_NUMBER: Register = Register(REG_RAX);
pub const SYSCALL_RESULT: Register = Register(REG_RAX);

impl Register {
    pub fn get(self, context: &libc::ucontext_t) -> usize {
        context.uc_mcontext.gregs[self.0 as usize] as usize
    }

    pub fn set(self, context: &mut libc::ucontext_t, value: usize) {
        context.uc_mcontext.gregs[self.0 as usize] = value as i64;
    }
}

pub fn syscall_arguments(context: &libc::ucontext_t) -> [usize; 6] {
    [REG_RDI, REG_RSI, REG_RDX, REG_R10, REG_R8, REG_R9].map(|which| Register(which).get(context))
}

pub fn is_write_fault(context: &libc::ucontext_t) -> bool {
    Register(REG_ERR).get(context) & 2 != 0
}

/// The stack pointer and the thread pointer of a traced thread.
pub fn stack_and_thread(registers: &libc::user_regs_struct) -> [usize; 2] {
    [registers.rsp as usize, registers.fs_base as usize]
}
