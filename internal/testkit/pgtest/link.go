package pgtest

import (
	"bufio"
	"context"
	"io"
	"net"
	"sync"
	"sync/atomic"
)

// receiveBuffer is small and fixed, so that the kernel does not soak up a stalled answer.
const receiveBuffer = 64 << 10

// link is one client's connection through a Proxy.
type link struct {
	client, server *net.TCPConn
	cancel         context.CancelFunc
	muted          atomic.Bool // answers are dropped
	silent         atomic.Bool // requests are dropped too, and the client is not told if the server hangs up
	stall          sync.Mutex  // held while answers must wait
	// dropped is signaled when the end of an answer is dropped.
	dropped chan struct{}
}

func (l *link) close() {
	l.cancel()
	l.client.Close()
	l.server.Close()
}

// serve carries a client's traffic until the server hangs up, the proxy is cut or ctx ends.
func (p *Proxy) serve(ctx context.Context, client *net.TCPConn) {
	defer client.Close()
	upstream, silent := p.route()
	if silent {
		defer context.AfterFunc(ctx, func() { client.Close() })()
		_, _ = io.Copy(io.Discard, client) // It ends when the client gives up.
		return
	}
	server, err := new(net.Dialer).DialContext(ctx, "tcp", upstream)
	if err != nil {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	l := &link{client: client, server: server.(*net.TCPConn), cancel: cancel, dropped: make(chan struct{}, 1)}
	defer l.close()
	if l.server.SetReadBuffer(receiveBuffer) != nil || !p.admit(l) {
		return
	}
	defer p.forget(l)

	p.running.Go(func() {
		p.carryRequests(ctx, l)
		// The server works through what it has been sent, and then hangs up.
		_ = l.server.CloseWrite()
		if l.silent.Load() {
			cancel()
		}
	})
	p.running.Go(func() {
		if l.carryAnswers(); !l.silent.Load() {
			cancel()
		}
	})
	<-ctx.Done()
}

func (p *Proxy) carryRequests(ctx context.Context, l *link) {
	r := bufio.NewReaderSize(l.client, 64<<10)
	for request, err := readStartup(r); err == nil; request, err = readRequest(r) {
		if l.silent.Load() {
			continue
		}
		fault, restored := p.spring(l, request)
		awaitRestore := func() bool {
			select {
			case <-restored:
				return true
			case <-ctx.Done():
				return false
			}
		}
		switch fault {
		case LoseAnswer:
			l.muted.Store(true)
			l.sendLast(ctx, request)
			return
		case HoldRequest:
			l.muted.Store(true)
			l.client.Close()
			if awaitRestore() {
				l.sendLast(ctx, request)
			}
			return
		case StallAnswer:
			l.stall.Lock()
			_, _ = l.server.Write(request)
			awaitRestore()
			l.stall.Unlock()
		default:
			if _, err := l.server.Write(request); err != nil {
				return
			}
		}
	}
}

// sendLast waits for the answer on a muted link, because a pooler abandons the work of a client that hangs up.
func (l *link) sendLast(ctx context.Context, request []byte) {
	_, _ = l.server.Write(request) // If the server has gone, ctx ends.
	select {
	case <-l.dropped:
	case <-ctx.Done():
	}
}

func (l *link) carryAnswers() {
	buf := make([]byte, 32<<10)
	var end answerEnd
	for {
		n, err := l.server.Read(buf)
		l.stall.Lock()
		if n > 0 && !l.muted.Load() {
			_, err = l.client.Write(buf[:n])
		} else if end.reached(buf[:n]) && len(l.dropped) == 0 {
			l.dropped <- struct{}{}
		}
		l.stall.Unlock()
		if err != nil {
			return
		}
	}
}
