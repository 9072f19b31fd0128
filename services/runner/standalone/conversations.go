package standalone

import (
	"container/list"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/agent"
	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
)

// These limits are in bytes. Past the second, the conversations that have been idle longest are forgotten.
const (
	largestConversation = 4 << 20
	allConversations    = 64 << 20
)

type conversation struct {
	agent.Conversation
	id, caller string
	// broken means that it cannot go on.
	broken bool
	size   int
	used   time.Time
	// place is nil while it is answering.
	place *list.Element
}

type conversations struct {
	mu   sync.Mutex
	byID map[string]*conversation
	idle list.List
	size int
}

// open starts a conversation, or takes the one with that id for a turn.
func (all *conversations) open(id string, a *bundle.Agent, caller string) (*conversation, error) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.trim()
	c := all.byID[id]
	switch {
	case id == "":
		c = &conversation{
			id:           strings.ToLower(rand.Text()),
			caller:       caller,
			Conversation: agent.Conversation{Agent: a, Run: &toolcall.Run{Tools: a.Tools}},
		}
		if all.byID == nil {
			all.byID = map[string]*conversation{}
		}
		all.byID[c.id] = c
		return c, nil
	case c == nil || c.caller != caller || c.Agent != a:
		return nil, errors.New(
			"this caller has no such conversation with this agent, or it has been forgotten; leave conversation_id out to start one",
		)
	case c.place == nil:
		return nil, errors.New("the conversation is still answering its last message")
	case c.broken || c.size > largestConversation:
		return nil, fmt.Errorf(
			"the conversation was cut off, or is past the limit of %d MiB; leave conversation_id out to start another",
			largestConversation>>20,
		)
	}
	all.idle.Remove(c.place)
	c.place = nil
	return c, nil
}

func (all *conversations) close(c *conversation) {
	c.Router, c.Observe, c.Run.Env = nil, nil, nil // They hold the request.
	size := runOverhead + len(c.caller)
	for _, message := range c.Messages {
		size += 2 * (callOverhead + proto.Size(message)) // The trace has it too.
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	all.size += size - c.size
	c.size, c.used, c.place = size, time.Now(), all.idle.PushBack(c)
	all.trim()
}

func (all *conversations) trim() {
	for oldest := all.idle.Front(); oldest != nil; oldest = all.idle.Front() {
		c := oldest.Value.(*conversation)
		if all.size <= allConversations && time.Since(c.used) < runLife {
			return
		}
		all.idle.Remove(oldest)
		all.size -= c.size
		delete(all.byID, c.id)
	}
}
