#include "textflag.h"

// func vfork() int
TEXT ·vfork(SB),NOSPLIT|NOFRAME,$0-8
	MOVD	$0x4111, R0 // CLONE_VM | CLONE_VFORK | SIGCHLD
	MOVD	ZR, R1
	MOVD	$220, R8 // clone
	SVC
	MOVD	R0, ret+0(FP)
	RET
