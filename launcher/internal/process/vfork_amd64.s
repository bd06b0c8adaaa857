#include "textflag.h"

// func vfork() int
TEXT ·vfork(SB),NOSPLIT|NOFRAME,$0-8
	MOVQ	$0x4111, DI // CLONE_VM | CLONE_VFORK | SIGCHLD
	XORL	SI, SI
	MOVL	$56, AX // clone
	// The child overwrites the shared stack, so the return address waits in a register.
	POPQ	R12
	SYSCALL
	PUSHQ	R12
	MOVQ	AX, ret+0(FP)
	RET
