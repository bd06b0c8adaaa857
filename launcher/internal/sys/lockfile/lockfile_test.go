package lockfile

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestReplaceLeavesOnlyTheNewFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "end")
	if err := errors.Join(Replace(path, []byte("old and long")), Replace(path, []byte("new"))); err != nil {
		t.Fatal(err)
	}
	data, _ := os.ReadFile(path)
	if all, _ := filepath.Glob(path + "*"); string(data) != "new" || len(all) != 1 {
		t.Errorf("got %q in %v", data, all)
	}
}
