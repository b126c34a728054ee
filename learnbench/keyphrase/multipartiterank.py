from learnbench.keyphrase.topicrank import TopicRank


class MultipartiteRank(TopicRank):
    """MultipartiteRank (Boudin, 2018): PageRank over candidates, with edges between clusters."""

    pke_class_name = "MultipartiteRank"
