#include "textflag.h"

// func vfork(flags uintptr) int
TEXT ·vfork(SB),NOSPLIT|NOFRAME,$0-16
	MOVD	flags+0(FP), R0
	MOVD	ZR, R1
	MOVD	$220, R8 // clone
	SVC
	MOVD	R0, ret+8(FP)
	RET

// A signal handler. The kernel's description of the signal, in R1, starts with its number.
TEXT noteSignal<>(SB),NOSPLIT|NOFRAME,$0
	MOVD	·signalPipe(SB), R0
	MOVD	$1, R2
	MOVD	$64, R8 // write
	SVC
	RET

// func signalHandler() uintptr
TEXT ·signalHandler(SB),NOSPLIT,$0-8
	MOVD	$noteSignal<>(SB), R0
	MOVD	R0, ret+0(FP)
	RET
