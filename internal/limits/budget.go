package limits

// budget is something that targets which hang must not use up. Until a target has answered, nobody can tell
// whether it hangs or has long jobs. So most of a budget is common, for whoever comes first. Of its reserve:
//
//   - a quarter goes to the next few that come, so that they can start many long jobs at once;
//   - half goes to those that hold nothing, one request each, so that each can show that it answers;
//   - a quarter is credit, which is lent only to those that are answering.
type budget struct {
	size, reserve int
	// used is all that is taken, and lent the part of that which is credit.
	used, lent int
}

// stake is what one target has of a budget, and how much of that is credit.
type stake struct{ amount, borrowed int }

func (b *budget) quarter() int { return b.reserve / 4 }

// credit is what is left to lend.
func (b *budget) credit() int { return b.quarter() - b.lent }

// spare is what is free, credit aside.
func (b *budget) spare() int { return b.size - b.used - b.credit() }

// common is what is free above the reserve. It is negative while the reserve is in use.
func (b *budget) common() int { return b.size - b.reserve - (b.used - b.lent) }

// room is how much more a target may take now, without credit.
//
// Of the reserve's first quarter it may hold an allowance that falls with the cube of what is left. So the first few get plenty.
func (b *budget) room(s stake) int {
	left := min(max(1+float64(b.common())/float64(max(1, b.quarter())), 0), 1)
	allowance := int(float64(b.quarter()) * left * left * left)
	// Half the way, because taking lowers the allowance.
	return max(0, b.common(), (allowance-s.amount+1)/2)
}

// loan is how much more a target that has earned a stake of this size may borrow. It borrows no more than it leaves for others.
func (b *budget) loan(s stake, earned int) int {
	return max(0, min(earned-s.amount, (b.credit()-s.borrowed+1)/2, b.size-b.used))
}

// take adds n to a stake. What isn't common is borrowed, up to the given loan.
func (b *budget) take(s *stake, n, loan int) {
	b.lend(s, min(max(0, n-max(0, b.common())), loan))
	s.amount += n
	b.used += n
}

// give takes n from a stake. Credit goes back last, so that in a crowd a target that answers leaves the rest to those that have yet to.
func (b *budget) give(s *stake, n int) {
	s.amount -= n
	b.used -= n
	b.lend(s, -max(0, s.borrowed-s.amount))
	b.lend(s, -min(s.borrowed, max(0, b.common())))
}

func (b *budget) lend(s *stake, n int) {
	s.borrowed += n
	b.lent += n
}
