package local

// This file keeps side effects out of the headers of if and switch statements, where a reader does not look for them.

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"glaunch/test/harness"
)

func TestConditionsHaveNoSideEffects(t *testing.T) {
	files, parsed := token.NewFileSet(), 0
	err := filepath.WalkDir(harness.Project(), func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		parsed++
		for _, header := range headersWithSideEffects(file) {
			t.Errorf("%s: move the header's statement to a line of its own", files.Position(header))
		}
		return nil
	})
	if err != nil || parsed == 0 {
		t.Fatalf("parsed %d files: %v", parsed, err)
	}
}

func TestWhatCountsAsASideEffect(t *testing.T) {
	for statement, want := range map[string]int{
		"if ok {}": 0, "if v, ok := m[k]; ok {}": 0, "if v, err = f(); err != nil {}": 0, "switch v := f(); v {}": 0,
		"if f(); ok {}": 1, "if n++; n > 0 {}": 1, "if v = f(); v != nil {}": 1, "if err = f(); err == nil {}": 1,
		"if ok {} else if f(); ok {}": 1, "switch v = f(); {}": 1, "switch f(); v.(type) {}": 1,
	} {
		file, err := parser.ParseFile(token.NewFileSet(), "", "package p; func _() {"+statement+"}", 0)
		if err != nil || len(headersWithSideEffects(file)) != want {
			t.Errorf("%s: want %d, and no error: %v", statement, want, err)
		}
	}
}

// headersWithSideEffects allows a declaration, and the assignment of a call's results if the condition only tests its error.
func headersWithSideEffects(file *ast.File) (headers []token.Pos) {
	for node := range ast.Preorder(file) {
		var first ast.Stmt
		testsError := false
		switch statement := node.(type) {
		case *ast.IfStmt:
			first, testsError = statement.Init, types.ExprString(statement.Cond) == "err != nil"
		case *ast.SwitchStmt:
			first = statement.Init
		case *ast.TypeSwitchStmt:
			first = statement.Init
		}
		assignment, assigns := first.(*ast.AssignStmt)
		switch {
		case first == nil, assigns && assignment.Tok == token.DEFINE:
		case assigns && testsError && len(assignment.Rhs) == 1 && types.ExprString(assignment.Lhs[len(assignment.Lhs)-1]) == "err":
		default:
			headers = append(headers, node.Pos())
		}
	}
	return headers
}
