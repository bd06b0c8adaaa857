#include "textflag.h"

// func vfork(flags uintptr) int
TEXT ·vfork(SB),NOSPLIT|NOFRAME,$0-16
	MOVQ	flags+0(FP), DI
	XORL	SI, SI
	MOVL	$56, AX // clone
	// The child overwrites the shared stack, so the return address waits in a register.
	POPQ	R12
	SYSCALL
	PUSHQ	R12
	MOVQ	AX, ret+8(FP)
	RET

// A signal handler. The kernel's description of the signal, in SI, starts with its number.
TEXT noteSignal<>(SB),NOSPLIT|NOFRAME,$0
	MOVQ	·signalPipe(SB), DI
	MOVL	$1, DX
	MOVL	$1, AX // write
	SYSCALL
	RET

// func signalHandler() uintptr
TEXT ·signalHandler(SB),NOSPLIT,$0-8
	LEAQ	noteSignal<>(SB), AX
	MOVQ	AX, ret+0(FP)
	RET
