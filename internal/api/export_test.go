package api

// Held returns how much of its two budgets the server has lent.
func (s *Server) Held() (arriving, working int) {
	free := func(b *budget) int {
		b.mu.Lock()
		defer b.mu.Unlock()
		return b.free
	}
	return arrivingBytes - free(s.arriving), workingBytes - free(s.working)
}
