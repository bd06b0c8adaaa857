#include "textflag.h"

// func vfork(flags uintptr) int
TEXT ·vfork(SB),NOSPLIT|NOFRAME,$0-16
	MOVD	flags+0(FP), R3
	MOVD	R0, R4
	SYSCALL	$120 // clone
	BVC	done
	NEG	R3, R3 // this kernel flags an error and returns it as a positive number
done:
	MOVD	R3, ret+8(FP)
	RET

// A signal handler. The kernel's description of the signal, in R4, starts with its number.
TEXT noteSignal<>(SB),NOSPLIT|NOFRAME,$0
	XOR	R0, R0 // Go's assembler counts on a zero here, which the interrupted code need not have left
	MOVD	·signalPipe(SB), R3
	MOVD	$1, R5
	SYSCALL	$4 // write
	RET

// func signalHandler() uintptr
TEXT ·signalHandler(SB),NOSPLIT,$0-8
	MOVD	$noteSignal<>(SB), R3
	MOVD	R3, ret+0(FP)
	RET
