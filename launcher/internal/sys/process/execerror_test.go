package process

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestAFailedExecNamesItsCause(t *testing.T) {
	dir := t.TempDir()
	for _, c := range []struct {
		content string
		errno   syscall.Errno
		want    string
	}{
		{"#!/bin/sh\r\necho\r\n", syscall.ENOENT, "Windows line ends"},
		{"#! /no/such -x\r\n", syscall.ENOENT, `bad interpreter "/no/such"`},
		{"\ufeff#!/bin/sh\n", syscall.ENOEXEC, "byte order mark"},
		{"\n#!/bin/sh\n", syscall.ENOEXEC, "must begin with"},
		{"#!\n", syscall.ENOEXEC, "must begin with"},
		{"\x7fELF\x02", syscall.ENOENT, "loader"},
		{"\x7fELF\x02", syscall.ENOEXEC, "kind of machine"},
	} {
		if err := os.WriteFile(filepath.Join(dir, "app"), []byte(c.content), 0o700); err != nil {
			t.Fatal(err)
		}
		if got := NewExecError("./app", dir, c.errno).Error(); !strings.Contains(got, c.want) {
			t.Errorf("%q: %s; want %s", c.content, got, c.want)
		}
	}
	if got := NewExecError("./none", dir, syscall.ENOENT).Error(); got != "execve(): ./none: No such file or directory" {
		t.Error(got)
	}
}
