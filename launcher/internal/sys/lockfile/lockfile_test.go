package lockfile

import "testing"

func TestAFileIsLiveWhileItsPublisherHoldsIt(t *testing.T) {
	path := t.TempDir() + "/roster"
	old, err := Publish(path, []byte("old and long"))
	if err != nil {
		t.Fatal(err)
	}
	current, err := Publish(path, []byte("new"))
	if _ = old.Close(); err != nil {
		t.Fatal(err)
	}
	if data, live := ReadLive(path); !live || string(data) != "new" {
		t.Errorf("got %q, live=%v", data, live)
	}
	_ = current.Close()
	if _, live := ReadLive(path); live {
		t.Error("the file outlived its publisher")
	}
}
