// Package actors is a node's actor tree, and the messages that users send it.
//
// Users need only the messages: [Write] and [Read] for the router, which answers
// with [Reply], and [Subscribe] for the event stream. Senders and subscribers must
// live in the node's actor system, since it is there that their PIDs are looked up.
// [Runtime] and the rest are for the root package.
//
//	supervisor
//	├── router        takes Write and Read, and answers with Reply
//	├── event stream  takes Subscribe, and sends events.RaftEvent
//	└── a group actor for each group, which owns its replica
//
// A group that has entities also has, on its leader, an actor for each that is awake.
//
// Calls cross the router and the group actors in batches. Only the router retries.
// No actor blocks in Receive, but an entity's waits for its own records.
package actors
