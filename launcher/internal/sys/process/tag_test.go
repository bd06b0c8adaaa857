package process

import "testing"

func TestALeaseCoversItsMembersAndNoOtherStep(t *testing.T) {
	lease, ordinary := NewGroupKey(), NewStepKey()
	first, last := lease.Member(0), lease.Member(MostMembers-1)
	if !lease.Covers(first) || !lease.Covers(last.Tag(7).step()) || last.Holder() != lease {
		t.Errorf("%x does not hold %x and %x", lease, first, last)
	}
	if first.Covers(last) || first.Covers(lease) || lease.Covers(ordinary) || ordinary.Holder() != ordinary || (ordinary &^ MostMembers).Covers(ordinary|1) {
		t.Errorf("%x, %x and %x are mixed up", lease, first, ordinary)
	}
}
