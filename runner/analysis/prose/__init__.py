"""What results say. A function gives paragraphs, or one sentence that is empty where there is nothing to say."""
