#include "textflag.h"

// func vfork() int
TEXT ·vfork(SB),NOSPLIT|NOFRAME,$0-8
	MOVD	$0x4111, R3 // CLONE_VM | CLONE_VFORK | SIGCHLD
	MOVD	R0, R4
	SYSCALL	$120 // clone
	BVC	done
	NEG	R3, R3 // this kernel flags an error and returns it as a positive number
done:
	MOVD	R3, ret+0(FP)
	RET
