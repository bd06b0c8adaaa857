package store

// This file holds the locks, which the kernel drops when their process dies. Byte 0 guards the
// records, and byte 1+n is token n. Every version must keep to that, to see that another is at work.

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// Tokens is how many there are: so many that each process can draw its own at random.
const Tokens = 1 << 62

// Lock waits for the file, or until ctx ends.
func (s *Store) Lock(ctx context.Context) error {
	select {
	case s.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	err := s.setLock(unix.F_OFD_SETLK, unix.F_WRLCK, 0)
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES) {
		return s.waitForLock(ctx)
	}
	if err != nil {
		<-s.turn
	}
	return err
}

// waitForLock leaves the wait to a goroutine, because nothing interrupts it and the holder may be stopped.
func (s *Store) waitForLock(ctx context.Context) error {
	result := make(chan error)
	go func() {
		err := s.setLock(unix.F_OFD_SETLKW, unix.F_WRLCK, 0)
		select {
		case result <- err:
			if err == nil {
				return
			}
		case <-ctx.Done():
		}
		s.Unlock()
	}()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Unlock lets the next one in.
func (s *Store) Unlock() {
	_ = s.setLock(unix.F_OFD_SETLK, unix.F_UNLCK, 0) // fails only where no lock can be held
	<-s.turn
}

// TakeToken tells other processes, until DropToken or our death, that we are alive.
func (s *Store) TakeToken(token int) error {
	return s.setLock(unix.F_OFD_SETLK, unix.F_WRLCK, 1+token)
}

// DropToken undoes TakeToken.
func (s *Store) DropToken(token int) error {
	return s.setLock(unix.F_OFD_SETLK, unix.F_UNLCK, 1+token)
}

// TokenHeld reports whether anyone, this store included, holds a token. In doubt it says yes.
func (s *Store) TokenHeld(token int) bool { return s.locked(1+token, 1) }

func (s *Store) unused() bool { return !s.locked(1, 0) }

// locked asks with the classic call, to which even our own open file's locks are someone else's.
func (s *Store) locked(start, length int) bool {
	lock := unix.Flock_t{Type: unix.F_WRLCK, Start: int64(start), Len: int64(length)}
	return unix.FcntlFlock(uintptr(s.fd), unix.F_GETLK, &lock) != nil || lock.Type != unix.F_UNLCK
}

func (s *Store) setLock(command int, kind int16, position int) error {
	for {
		err := unix.FcntlFlock(uintptr(s.fd), command, &unix.Flock_t{Type: kind, Start: int64(position), Len: 1})
		if err == nil {
			return nil
		}
		if !errors.Is(err, unix.EINTR) {
			return fmt.Errorf("its file system refuses to lock it: %w", err)
		}
	}
}
